import { WindowEnded } from '../lib/errors.ts';
import { definitionOf } from '../steps/index.ts';
import type { MaintenanceWindow, StepContext } from '../steps/step.ts';
import type { PlannedStep } from './plan/plan.ts';

/** Holds a run to `--until`: no outage begins after that time, and one that has begun is completed. */
export class RunWindow implements MaintenanceWindow {
  /** When the window ends. It is undefined without `--until`, and while an outage is being completed. */
  end: number | undefined;

  constructor(
    private readonly until: number | undefined,
    readonly maxDowntimeMs: number | undefined,
  ) {
    this.end = until;
  }

  assertOpen(): void {
    if (this.end !== undefined && Date.now() >= this.end) throw new WindowEnded(this.end);
  }

  /**
   * Does `work`, which must be safe to repeat and may begin the outage of `steps`. If the end of the window prevents
   * that outage, the steps are postponed and `WindowEnded` is thrown.
   */
  async guard(steps: PlannedStep[], context: StepContext, work: () => Promise<void>): Promise<void> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof WindowEnded)) throw error;
    }
    // One workload may have stopped just in time, or a write may have landed though its answer was lost. Giving up
    // would then leave the application down, so the work is tried once more on the cluster as it is now.
    try {
      for (const step of steps)
        if (await definitionOf(step).hasBegunOutage?.(step, context)) this.end = undefined;
      await work();
    } catch (error) {
      if (error instanceof WindowEnded)
        for (const step of steps) await definitionOf(step).postpone?.(step, context);
      throw error;
    } finally {
      this.end = this.until;
    }
  }
}

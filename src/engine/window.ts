import { Postponed, WindowEnded } from '../lib/errors.ts';
import { definitionOf } from '../steps/index.ts';
import type { MaintenanceWindow, StepContext } from '../steps/step.ts';
import type { PlannedStep } from './plan/plan.ts';

/**
 * Holds a run to `--until` and `--max-downtime`: no outage begins after that time, or if it should take too long. One
 * that has begun is completed.
 */
export class RunWindow implements MaintenanceWindow {
  /** When the window ends. It is undefined without `--until`, and while an outage is being completed. */
  end: number | undefined;
  /** True while an outage that had begun is being completed. */
  isCompleting = false;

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
   * Does `work`, which must be safe to repeat and may begin the outage of `steps`. If a limit prevents that outage,
   * the steps are postponed and `Postponed` is thrown.
   */
  async guard(steps: PlannedStep[], context: StepContext, work: () => Promise<void>): Promise<void> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Postponed)) throw error;
    }
    // One workload may have stopped just in time, or a write may have landed though its answer was lost. Giving up
    // would then leave the application down, so the work is tried once more on the cluster as it is now.
    try {
      for (const step of steps)
        if (await definitionOf(step).hasBegunOutage?.(step, context)) {
          this.end = undefined;
          this.isCompleting = true;
        }
      await work();
    } catch (error) {
      if (error instanceof Postponed)
        for (const step of steps) await definitionOf(step).postpone?.(step, context);
      throw error;
    } finally {
      this.end = this.until;
      this.isCompleting = false;
    }
  }
}

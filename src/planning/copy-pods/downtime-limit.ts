import type { Plan, PlannedStep } from '../../engine/plan/plan.ts';
import { maxDowntimeOf } from '../../engine/plan/request.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { formatDuration } from '../../lib/duration.ts';
import { bySeverity, error, info, type Finding } from '../../lib/findings.ts';
import { stopsRunning } from '../checks/remaining-steps.ts';

/** Says that the limit holds, if a final pass is among these steps. */
export function noteOnLimit(subject: Ref, steps: PlannedStep[], limitMs = Infinity): Finding[] {
  const final = steps.find((step) => step.action === 'copy' && step.pass === 'final');
  if (!final || limitMs === Infinity) return [];
  const what = final.phase === undefined ? 'Nothing is stopped if the' : 'A replica is not stopped if its';
  const message = `${what} final pass should take longer than ${formatDuration(limitMs)}. Stopping and starting pods comes on top of that.`;
  return [info('downtime-limit', kindName(subject), message)];
}

function findingsOnLimit(state: ClusterState, { steps, subject }: Plan, limitMs: number): Finding[] {
  const copies = steps.filter((step) => step.action === 'copy');
  const isInOutage = ({ phase }: PlannedStep): boolean =>
    stopsRunning(
      state,
      steps.filter((step) => step.phase === phase),
    );
  const finals = copies.filter((step) => step.pass === 'final' && isInOutage(step));
  const measured = new Set(copies.filter(({ pass }) => pass === 'first').map(({ volume }) => volume));
  const unmeasured = finals.filter(({ volume }) => !measured.has(volume));
  if (unmeasured.length > 0) {
    const message = 'It gets no first pass, so nothing is measured by which to keep --max-downtime.';
    const fix =
      'Leave out --max-downtime, or --cold if you passed it. A claim that no pod uses can be moved by itself first.';
    return unmeasured.map(({ from }) => error('no-estimate', kindName(from), message, fix));
  }
  return noteOnLimit(subject, finals, limitMs);
}

/** Adds what `--max-downtime` means for the plan's copies. The estimate comes from a first pass, so each needs one. */
export function withDowntimeLimit(state: ClusterState, plan: Plan): Plan {
  const limitMs = maxDowntimeOf(plan.request);
  if (limitMs === Infinity) return plan;
  return { ...plan, findings: bySeverity([...plan.findings, ...findingsOnLimit(state, plan, limitMs)]) };
}

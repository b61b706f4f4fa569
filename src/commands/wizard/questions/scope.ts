import { kindName } from '../../../kube/objects/kinds.ts';
import type { Claim, Workload } from '../../../kube/objects/types.ts';
import { choose } from './choose.ts';

/**
 * Asks whether the task is for the picked claim or for its whole workload, which `all` describes. The whole workload is
 * the default, because the plan for one claim warns that the rest is left behind.
 */
export function askWhichOf(
  verb: string,
  claim: Claim,
  workload: Workload,
  all: string,
): Promise<Claim | Workload> {
  return choose<Claim | Workload>(`${verb} all of ${kindName(workload)}, or this claim alone?`, [
    { value: workload, cells: ['All', all] },
    { value: claim, cells: ['This claim', kindName(claim)] },
  ]);
}

export function askRolling(): Promise<true | undefined> {
  return choose("Stop a StatefulSet's replicas one at a time?", [
    { value: true, cells: ['One at a time', 'the others stay up'] },
    { value: undefined, cells: ['All at once', 'one outage, and done sooner'] },
  ]);
}

export function askAllNamespaces(namespace: string): Promise<true | undefined> {
  return choose('Where?', [
    { value: undefined, cells: [`In namespace ${namespace}`] },
    { value: true, cells: ['In all namespaces'] },
  ]);
}

import { error, info, warning, type Finding } from '../model/findings.ts';
import { valueAt } from '../model/json.ts';
import { address, refOf, spell } from '../model/kinds.ts';
import type { Claim, KubeObject, Pod } from '../model/objects.ts';
import { belongsTo, claimsOf, isReady, mayHoldVolumes } from '../model/pods.ts';
import { shell } from '../model/shell.ts';
import { all, named, workloadsUsing, type Snapshot } from '../model/snapshot.ts';
import { isShared } from '../model/volumes.ts';
import { retainFirst } from './being-deleted.ts';

export function podsNaming(snapshot: Snapshot, claim: Claim): Pod[] {
  return all(snapshot, 'Pod').filter(({ spec }) => claimsOf(spec).includes(claim.metadata.name));
}

function isOf(pod: Pod, workloads: KubeObject[]): boolean {
  return workloads.some((workload) => belongsTo(pod, refOf(workload)));
}

function howToStop(user: KubeObject): string {
  if (user.kind === 'CronJob') return shell`kubectl patch ${address(user)} -p '{"spec":{"suspend":true}}'`;
  if (user.kind === 'Job') return shell`kubectl wait --for=condition=Complete ${address(user)}`;
  if (user.kind === 'Pod') return shell`kubectl delete ${address(user)}`;
  return `Take the claim out of ${spell(user)}, or delete it.`;
}

/** Those that use the claim besides the workloads that the plan stops. `losesName`: the claim will be gone. */
export function otherUsers(
  snapshot: Snapshot,
  claim: Claim,
  stopped: KubeObject[],
  losesName: boolean,
): Finding[] {
  const workloads = workloadsUsing(snapshot, claim).filter((workload) => !stopped.includes(workload));
  const pods = podsNaming(snapshot, claim).filter(
    (pod) => mayHoldVolumes(pod) && !isOf(pod, [...stopped, ...workloads]),
  );
  return [...workloads, ...pods].map((user) => {
    if (isShared(claim) && !losesName)
      return info('claim-shared', spell(claim), `${spell(user)} uses it too, and goes on doing so.`);
    if (user.kind === 'CronJob' && valueAt(user, ['spec', 'suspend']) === true) {
      const fix = losesName ? 'Give it the new claim name before you resume it.' : 'Resume it afterwards.';
      return warning('cronjob-uses-claim', spell(user), `It is suspended, and names ${spell(claim)}.`, fix);
    }
    const harm = isShared(claim) ? 'would lose it' : 'could write beside the new pod';
    const id = user.kind === 'CronJob' ? 'cronjob-uses-claim' : 'claim-in-use';
    const fix = [...retainFirst(snapshot, [claim]), howToStop(user)];
    return error(id, spell(claim), `${spell(user)} uses it too, and ${harm}.`, fix);
  });
}

export function podsCanBeSeenToStop(snapshot: Snapshot, claim: Claim): Finding[] {
  return podsNaming(snapshot, claim).flatMap((pod) => {
    const node = named(snapshot, 'Node', pod.spec.nodeName);
    if (!node || isReady(node) || !mayHoldVolumes(pod)) return [];
    const message = `It is not Ready, so it cannot report that ${spell(pod)} has stopped, and nothing will be started until it does.`;
    const fix = shell`Bring it back; or power it off, and pass --confirm-stopped ${node.metadata.name}.`;
    return [warning('node-not-ready', spell(node), message, fix)];
  });
}

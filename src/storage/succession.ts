// Decides whether a retired volume is superseded: its data is known to be on another volume, and the application runs
// there.

import { kindName, refOf, ref, type Ref } from '../kube/objects/kinds.ts';
import { claimsOf, isFinished, isReady, isUp } from '../kube/objects/pods.ts';
import type { KubeObject, Pod, Volume, Workload } from '../kube/objects/types.ts';
import { areBound } from '../kube/objects/volumes.ts';
import { isAllReady, isRunning, usesClaim } from '../kube/objects/workloads.ts';
import { hasCopy, isSuccessor, withEvidence, type Retirement, type Successor } from './retirement.ts';
import type { Sight } from './sight.ts';
import { wasMadeByUs } from './stamp.ts';

/** Why a volume may be the only copy of its data. */
export interface Doubt {
  /** The end of a sentence. */
  why: string;
  /** The doubt ends once the application is Ready. */
  mayPass?: boolean;
}

function isGoing({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/**
 * Checks `observedGeneration` too, because just after an edit a workload's status still describes the previous version.
 */
function isServing(workload: Workload): boolean {
  const { metadata, status } = workload;
  return isAllReady(workload) && (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
}

/**
 * Why the application on a claim is not up, or undefined if it is up or nothing uses the claim. A workload at 0
 * replicas counts as down, since someone may have stopped it because of a fault.
 */
function whatIsDown(workloads: Workload[], pods: Pod[]): string | undefined {
  const running = workloads.filter(isRunning);
  const unready =
    running.find((workload) => !isServing(workload)) ??
    pods.find((pod) => !isFinished(pod) && !isGoing(pod) && !isReady(pod));
  if (unready) return `${kindName(unready)} is not Ready`;
  if (running.length > 0) return undefined;
  if (workloads[0]) return `${kindName(workloads[0])} has no replicas`;
  const failed = pods.some(isUp) ? undefined : pods.find(({ status }) => status?.phase === 'Failed');
  return failed && `${kindName(failed)} has failed`;
}

export class Succession {
  constructor(
    private readonly sight: Sight,
    private readonly storedMarkOf: (volume: Volume) => Retirement | undefined,
  ) {}

  markOf(volume: Volume): Retirement | undefined {
    const mark = this.storedMarkOf(volume);
    return mark && withEvidence(mark, volume, this.sight.volume(mark.successor.name));
  }

  /** The volume, its successor, that volume's successor, and so on. Successors are looked up by name only. */
  lineOf(volume: Volume): Volume[] {
    // A set is iterated in the order of insertion, so the loop also reaches what it adds.
    const line = new Set([volume]);
    for (const one of line) {
      const successor = this.sight.volume(this.storedMarkOf(one)?.successor.name);
      if (successor) line.add(successor);
    }
    return [...line];
  }

  /** The objects that `doubtAbout` depends on: the successors, and the newest successor's claim and workloads. */
  evidenceFor(volume: Volume): Ref[] {
    const successors = this.lineOf(volume).slice(1);
    const { namespace, name } = successors.at(-1)?.spec.claimRef ?? {};
    const users =
      name && this.sight.sees(namespace)
        ? [ref('PersistentVolumeClaim', name, namespace), ...this.workloadsOn(name, namespace).map(refOf)]
        : [];
    return [...successors.map(refOf), ...users];
  }

  /** Undefined if the volume is superseded. */
  doubtAbout(volume: Volume): Doubt | undefined {
    for (const one of this.lineOf(volume)) {
      const mark = this.markOf(one);
      if (!mark || !hasCopy(mark))
        return {
          why:
            one === volume
              ? 'no other volume is known to have its data'
              : `${kindName(one)}, which took its place, was itself left without a copy`,
        };
      const successor = this.sight.volume(mark.successor.name);
      const subject = `pv/${mark.successor.name}, which took its place,`;
      if (!successor) return { why: `${subject} is gone` };
      if (!isSuccessor(successor, mark.successor))
        return { why: `${subject} is gone, and another volume has its name` };
      if (!this.markOf(successor)) return this.doubtAboutUse(successor, mark.successor, subject);
    }
    return { why: 'none of the volumes that took its place is Bound' };
  }

  private doubtAboutUse(volume: Volume, { claimUid }: Successor, subject: string): Doubt | undefined {
    const { namespace, name = '' } = volume.spec.claimRef ?? {};
    if (namespace && !this.sight.sees(namespace))
      return { why: `${subject} is in namespace ${namespace}, whose claims and workloads you may not read` };
    const claim = this.sight.claim(name, namespace);
    if (
      !claim ||
      !areBound(volume, claim) ||
      volume.status?.phase !== 'Bound' ||
      [volume, claim].some(isGoing)
    )
      return { why: `${subject} is not Bound` };
    // A volume that is recycled keeps its uid and its handle, and loses its files.
    if (claim.metadata.uid !== claimUid && !wasMadeByUs(claim))
      return { why: `${subject} has been given to another claim since` };
    const pods = this.sight.in(namespace, 'Pod').filter((pod) => claimsOf(pod.spec).includes(name));
    const down = whatIsDown(this.workloadsOn(name, namespace), pods);
    return down
      ? { why: `${down} on pv/${volume.metadata.name}, which took its place`, mayPass: true }
      : undefined;
  }

  private workloadsOn(claim: string, namespace: string | undefined): Workload[] {
    return [...this.sight.in(namespace, 'Deployment'), ...this.sight.in(namespace, 'StatefulSet')].filter(
      (workload) => usesClaim(workload, claim),
    );
  }
}

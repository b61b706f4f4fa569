import { isBeingDeleted } from '../checks/being-deleted.ts';
import { claimSettled } from '../checks/claims.ts';
import { notFound } from '../checks/existence.ts';
import { areSameDisk, claimFits, claimInTheWay, volumeCanGo, volumeIsFree } from '../checks/rebinding.ts';
import { otherUsers } from '../checks/users.ts';
import { claimFor, reincarnationOf } from '../manifests/claims.ts';
import { hasErrors } from '../model/findings.ts';
import { ref, refOf, spell, type Ref } from '../model/kinds.ts';
import type { Claim, Volume } from '../model/objects.ts';
import type { Plan } from '../model/plan.ts';
import { diskOf, named, volumeOf, type Snapshot } from '../model/snapshot.ts';
import { areBound, policyOf } from '../model/volumes.ts';
import { claimInPlaceOf, displace, type Occupied } from './displacement.ts';
import { Draft, mountOf, targetOf } from './draft.ts';
import { retainVolume } from './protect.ts';
import type { RequestFor } from '../model/request.ts';
import { restartAround, usersOf } from './restart.ts';
import { restoreClaim } from './restore-claim.ts';
import { managedLike, replaceVolume } from './transfer.ts';

interface Rescue {
  volume: Volume;
  /** A manifest; or a claim that exists and asks for this very volume, which its old `claimRef` keeps from it. */
  to: Claim;
  occupied?: Occupied;
}

export function rebindTargets({ volume, claim }: RequestFor<'rebind'>, namespace: string): [Ref, Ref] {
  return [ref('PersistentVolume', volume), ref('PersistentVolumeClaim', claim, namespace)];
}

/** The name in `claimRef` is often all that tells whose data a Released volume holds. */
function releaseOnUndo(draft: Draft, { volume, to }: Rescue): void {
  const { claimRef } = volume.spec;
  if (!claimRef?.uid) return;
  const changes = (['namespace', 'name', 'uid'] as const)
    .map((field) => ({ path: ['spec', 'claimRef', field], from: to.metadata[field], to: claimRef[field] }))
    .filter((change) => change.from !== undefined && change.from !== change.to);
  const purpose = `Leave ${spell(volume)} Released from pvc/${claimRef.name}`;
  if (changes.length > 0)
    draft.onUndo('swap', { action: 'edit', object: refOf(volume), purpose, changes }, { since: 'swap' });
}

function bind(draft: Draft, snapshot: Snapshot, { volume, to, occupied }: Rescue): void {
  const { name, namespace } = volume.spec.claimRef ?? {};
  const from = name ? ref('PersistentVolumeClaim', name, namespace) : undefined;
  if (occupied) {
    displace(draft, snapshot, occupied, volume);
    return replaceVolume(draft, { ...occupied, to, from });
  }
  if (!to.metadata.uid) {
    const { create, remove } = draft.manifest(to, { remark: `for ${spell(volume)}` });
    draft.findings.push(...claimFits(snapshot, to, []));
    draft.add('swap', create);
    draft.onUndo('swap', { ...remove, wait: true }, { since: 'swap' });
  } else {
    // Once it has been Bound, it would be Lost without its volume. A new one waits for it, as this one does.
    const { create } = draft.manifest(reincarnationOf(to, volume), {
      ...managedLike(to),
      original: to,
      replaces: true,
      remark: 'again, Pending',
    });
    draft.onUndo('swap', { action: 'delete', object: targetOf(to), wait: true }, { since: 'swap' });
    draft.onUndo('swap', create, { since: 'swap' });
  }
  draft.add('swap', { action: 'rebind', volume: volume.metadata.name, from, to: targetOf(to) });
}

function addRebindSteps(
  draft: Draft,
  snapshot: Snapshot,
  request: RequestFor<'rebind'>,
  rescue: Rescue,
): void {
  const { volume, to, occupied } = rescue;
  const workloads = usersOf(snapshot, [to]);
  const volumes = occupied ? [volume, occupied.displaced] : [volume];
  draft.findings.push(
    ...volumeCanGo(snapshot, volume, to),
    ...(occupied ? [] : otherUsers(snapshot, to, workloads, true)),
  );
  restartAround(draft, snapshot, {
    workloads,
    claims: occupied ? [occupied.claim] : [],
    volumes,
    disks: volumes.map((one) => diskOf(snapshot, one, [request.claim])),
    bindings: { [request.claim]: request.volume },
    resumeAt: 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  retainVolume(draft, snapshot, volume);
  draft.mounts.push({ before: mountOf(volume), after: { ...mountOf(volume, to), policy: 'Retain' } });
  bind(draft, snapshot, rescue);
  releaseOnUndo(draft, rescue);
}

/** Unless the volume that is being deleted is Retain, the disk of both would go with the claim. */
function standsInFor(volume: Volume, present: Volume, claim: Claim): boolean {
  return (
    isBeingDeleted(present) &&
    policyOf(present) === 'Retain' &&
    areBound(present, claim) &&
    areSameDisk(volume, present)
  );
}

function planRescue(draft: Draft, snapshot: Snapshot, request: RequestFor<'rebind'>, volume: Volume): void {
  const claim = named(snapshot, 'PersistentVolumeClaim', request.claim);
  if (claim && areBound(volume, claim) && !isBeingDeleted(volume)) {
    if (isBeingDeleted(claim))
      return restoreClaim(draft, snapshot, request, { claim, present: volume, volume });
    return void draft.notes.push(`${spell(volume)} is bound to ${spell(claim)}.`);
  }
  draft.findings.push(...volumeIsFree(snapshot, volume, request.claim));
  if (hasErrors(draft.findings)) return;
  if (!claim || claim.spec.volumeName === request.volume) {
    const to = claim ?? claimFor(volume, { name: request.claim, namespace: snapshot.namespace, marks: {} });
    return addRebindSteps(draft, snapshot, request, { volume, to });
  }
  const displaced = volumeOf(snapshot, claim);
  if (!request.replace) draft.findings.push(claimInTheWay(claim, ['rebind', spell(volume), request.claim]));
  else if (!displaced) draft.findings.push(...claimSettled(snapshot, claim));
  else if (standsInFor(volume, displaced, claim))
    restoreClaim(draft, snapshot, request, { claim, present: displaced, volume });
  else
    addRebindSteps(draft, snapshot, request, {
      volume,
      to: claimInPlaceOf(claim, volume),
      occupied: { claim, displaced },
    });
}

export function planRebind(snapshot: Snapshot, request: RequestFor<'rebind'>): Plan {
  const [subject, destination] = rebindTargets(request, snapshot.namespace);
  const draft = new Draft(request, subject, snapshot.namespace);
  const volume = named(snapshot, 'PersistentVolume', request.volume);
  if (volume) planRescue(draft, snapshot, request, volume);
  else draft.findings.push(...notFound(snapshot, subject));
  return draft.build(`Rebind ${spell(subject)} to ${spell(destination)}`);
}

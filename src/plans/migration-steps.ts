import { cloneOf } from '../manifests/claims.ts';
import { warning } from '../model/findings.ts';
import { fingerprint } from '../model/fingerprint.ts';
import { address, refOf, spell } from '../model/kinds.ts';
import type { Source } from '../model/marks.ts';
import { ordinalClaimName } from '../model/names.ts';
import type { Claim, Deployment, KubeObject, Volume } from '../model/objects.ts';
import type { Stage } from '../model/plan.ts';
import type { Disk } from '../model/release.ts';
import { canReach } from '../model/selectors.ts';
import { shell } from '../model/shell.ts';
import { all, named, type Snapshot } from '../model/snapshot.ts';
import { managerOf } from '../model/sources.ts';
import { policyOf } from '../model/volumes.ts';
import type { Step } from '../steps/index.ts';
import { pauseKeda, retarget } from './autoscalers.ts';
import type { Conversion } from './conversion.ts';
import { mountOf, targetOf, type Draft } from './draft.ts';
import { explainParking } from './parking-notes.ts';
import { pauseSources } from './pause.ts';
import { noteRetained, protectClaim } from './protect.ts';
import { originalPolicy } from '../model/protection.ts';
import type { RequestFor } from '../model/request.ts';
import { handOverDependents, restoreOnUndo } from './retirement.ts';
import { takeSnapshots } from './snapshots.ts';
import { transferBeside, transferInPlace } from './transfer.ts';

export interface Move {
  claim: Claim;
  volume: Volume;
  template?: string;
  /** The claim to create; absent for one that is kept or already has the right name. */
  successor?: Claim;
  disk: Disk;
}

export interface Migration extends Conversion {
  deployment: Deployment;
  request: RequestFor<'migrate'>;
  moves: Move[];
  /** If there is one, the Deployment is parked rather than deleted, since it would be put back. */
  sources: Source[];
  autoscalers: KubeObject[];
  /** Why the old and the new claims cannot exist at once, if they cannot. */
  shortfall?: string;
}

/** A rollback ends by unpausing, and if Git has the StatefulSet by then, the sync prunes the old claim. */
function staysProtected({ sources }: Migration): boolean {
  return sources.some(({ kind }) => kind !== 'Helm');
}

function protectClaims(draft: Draft, snapshot: Snapshot, migration: Migration): void {
  const protect = (): void => migration.moves.forEach(({ claim }) => protectClaim(draft, snapshot, claim));
  if (!staysProtected(migration)) return protect();
  draft.lasting(protect);
  const message = 'Its data stays protected, in case a sync prunes the claim.';
  const undo = shell`kubectl storage retain --undo ${address(migration.deployment)}`;
  draft.undoWarnings.push(
    warning('stays-retained', spell(migration.deployment), message, ['Once it is in sync:', undo]),
  );
}

function stopOld(draft: Draft, { deployment, moves, autoscalers }: Migration): void {
  draft.add('stop', {
    action: 'stop',
    workload: targetOf(deployment),
    disks: moves.map(({ disk }) => disk),
    park: true,
    fingerprint: fingerprint(deployment),
    replicas: autoscalers.length > 0 ? undefined : deployment.spec.replicas,
  });
}

/** Returns the steps that delete the old claims, for those that are left until the end. */
function moveVolumes(draft: Draft, { moves, shortfall }: Migration): Step[] {
  return moves.flatMap(({ claim, volume, successor }) => {
    if (!successor) return [];
    const transfer = { volume, from: claim, to: successor };
    if (!shortfall) return [transferBeside(draft, transfer)];
    transferInPlace(draft, transfer);
    return [];
  });
}

/** It is created at 0 replicas, since its controller would make an empty claim of any that is missing. */
function createNew(draft: Draft, { deployment, statefulSet, service, shortfall }: Migration): void {
  const applyAs = managerOf(deployment);
  if (service) {
    const { create, remove } = draft.manifest(service, { applyAs });
    draft.add('prepare', create);
    draft.revert(remove);
  }
  const stopped = { ...statefulSet, spec: { ...statefulSet.spec, replicas: 0 } };
  const { create, remove } = draft.manifest(stopped, { applyAs, remark: 'with 0 replicas' });
  const workload = refOf<'StatefulSet'>(statefulSet);
  draft.add(shortfall ? 'swap' : 'prepare', create);
  draft.onUndo('prepare', { action: 'keep-claims', statefulSet: workload });
  draft.onUndo('stop', { action: 'stop', workload, disks: [] });
  draft.onUndo('stop', remove);
}

function cloneForOtherReplicas(
  draft: Draft,
  snapshot: Snapshot,
  { moves, statefulSet }: Migration,
  stage: Stage,
): void {
  for (const { claim, volume, template, successor = claim } of moves) {
    // A class that waits for a pod would make the clone only after the first replica has begun to write.
    const waits =
      named(snapshot, 'StorageClass', volume.spec.storageClassName)?.volumeBindingMode ===
      'WaitForFirstConsumer';
    const node = waits
      ? all(snapshot, 'Node').find((one) => !one.spec.unschedulable && canReach(one, volume))
      : undefined;
    for (let ordinal = 1; template && ordinal < (statefulSet.spec.replicas ?? 1); ordinal++) {
      const clone = cloneOf(
        successor,
        volume,
        ordinalClaimName(template, statefulSet.metadata.name, ordinal),
        node?.metadata.name,
      );
      draft.add(
        stage,
        draft.manifest(clone, { awaitBound: true, remark: `as a clone of ${spell(successor)}` }).create,
      );
    }
  }
}

function startNew(draft: Draft, { deployment, statefulSet, moves }: Migration): void {
  const disks = moves.map(({ disk }) => disk);
  const bindings = (pick: (move: Move) => Claim): Record<string, string> =>
    Object.fromEntries(moves.map((move) => [pick(move).metadata.name, move.volume.metadata.name]));
  const [old, fresh] = [targetOf<'Deployment'>(deployment), refOf<'StatefulSet'>(statefulSet)];
  const replicas = statefulSet.spec.replicas ?? 1;
  if (replicas > 0) {
    const claims = bindings(({ claim, successor }) => successor ?? claim);
    draft.add('start', {
      action: 'start',
      workload: fresh,
      replicas,
      disks,
      claims,
      replaces: old,
      awaitReady: true,
    });
  }
  const awaitRelease: Step = { action: 'await-release', disks, unlessRunning: [old] };
  draft.onUndo('stop', { ...awaitRelease, podsOnly: true }, { before: 'start' });
  draft.onUndo('stop', awaitRelease, { since: 'start' });
  const before = deployment.spec.replicas ?? 1;
  const wasReady =
    before > 0 && (deployment.status?.readyReplicas ?? 0) >= before && deployment.status?.replicas === before;
  const claims = bindings(({ claim }) => claim);
  draft.onUndo('start', {
    action: 'start',
    workload: old,
    replicas: before,
    disks,
    claims,
    replaces: fresh,
    awaitReady: wasReady,
  });
}

function retireOld(
  draft: Draft,
  migration: Migration,
  reconcilers: KubeObject[],
  claimDeletions: Step[],
): void {
  const { deployment, sources } = migration;
  const object = targetOf<'Deployment'>(deployment);
  if (sources.length === 0) {
    for (const step of [
      { action: 'delete', object, fingerprint: fingerprint(deployment) } as const,
      ...claimDeletions,
    ]) {
      draft.add('cleanup', step);
    }
    return;
  }
  const flux = reconcilers.find(
    ({ kind, metadata }) =>
      kind !== 'Application' &&
      sources.some((source) => source.kind === kind && source.name === metadata.name),
  );
  const awaitFlux: Step[] = flux ? [{ action: 'await-source', reconciler: refOf(flux), parked: object }] : [];
  for (const step of [...awaitFlux, { action: 'delete', object } as const, ...claimDeletions])
    draft.addAfterDeferred('finish', step);
}

function settlePolicies(draft: Draft, migration: Migration): void {
  const { deployment, statefulSet, moves, request } = migration;
  for (const { claim, volume, successor = claim } of moves) {
    const policy = request.restoreReclaimPolicy ? policyOf(volume) : 'Retain';
    if (policy !== 'Retain') {
      draft.addAfterDeferred('cleanup', {
        action: 'set-policy',
        volume: volume.metadata.name,
        policy,
        original: originalPolicy(volume),
      });
    }
    const before = mountOf(volume, claim, deployment);
    draft.mounts.push({
      before,
      undone: staysProtected(migration) ? { ...before, policy: 'Retain' } : undefined,
      after: { ...mountOf(volume, successor, statefulSet), policy },
    });
  }
  if (draft.mounts.some(({ before, after }) => before.policy !== after.policy))
    noteRetained(draft, statefulSet);
}

export function addMigrationSteps(draft: Draft, snapshot: Snapshot, migration: Migration): void {
  const { deployment, statefulSet, moves, sources, autoscalers, request, shortfall } = migration;
  const lastOfDowntime = shortfall ? 'swap' : 'stop';
  draft.locks.push(targetOf(deployment));
  draft.touches(deployment);
  const reconcilers = pauseSources(
    draft,
    snapshot,
    [deployment, ...moves.flatMap(({ claim, volume }) => [claim, volume])],
    {
      resumeAt: sources.length > 0 ? 'finish' : 'cleanup',
      sourcePaused: request.sourcePaused,
    },
  );
  pauseKeda(draft, autoscalers);
  protectClaims(draft, snapshot, migration);
  restoreOnUndo(draft, deployment);
  stopOld(draft, migration);
  const claimDeletions = moveVolumes(draft, migration);
  createNew(draft, migration);
  draft.add(lastOfDowntime, { action: 'await-release', disks: moves.map(({ disk }) => disk) });
  const released = moves.map(({ claim, successor = claim, volume }) => ({ claim: successor, volume }));
  takeSnapshots(draft, snapshot, { className: request.snapshot, stage: lastOfDowntime, of: released });
  if (request.otherReplicas === 'clone') cloneForOtherReplicas(draft, snapshot, migration, lastOfDowntime);
  startNew(draft, migration);
  retarget(draft, autoscalers, deployment, statefulSet);
  handOverDependents(
    draft,
    snapshot,
    deployment,
    statefulSet,
    moves.map(({ claim }) => claim),
  );
  retireOld(draft, migration, reconcilers, claimDeletions);
  explainParking(draft, migration, reconcilers);
  settlePolicies(draft, migration);
}

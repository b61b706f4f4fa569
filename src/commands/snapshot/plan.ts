import type { Plan } from '../../engine/plan/plan.ts';
import {
  claimsOfTarget,
  diskOf,
  usersOf,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import { error, warning } from '../../lib/findings.ts';
import { mountOf, PlanBuilder } from '../../planning/builder.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { mayBeUsedElsewhere } from '../../planning/checks/shared-storage.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import { addDowntime } from '../../planning/downtime.ts';
import { retainForOutage } from '../../planning/protect.ts';
import { heldInUse, takeSnapshots, type SnapshotOptions } from '../../planning/snapshots.ts';
import { placeholder } from '../../storage/placeholders.ts';
import { type SnapshotRequest, snapshotCommand } from './request.ts';

/**
 * How long to wait for a snapshot to become ready. Most drivers need less. A cloud upload can take much longer, and
 * the volumes should not stay locked for it.
 */
const READY_SECONDS = 30;

type Source = SnapshotOptions['of'][number];

/** Takes the snapshots with the workloads stopped. The volumes are set to Retain only for the length of the outage. */
function inOneOutage(
  builder: PlanBuilder,
  state: ClusterState,
  snapshots: SnapshotOptions,
  { sourcePaused }: SnapshotRequest,
): void {
  const { of } = snapshots;
  const claims = of.map(({ claim }) => claim);
  const { stopped } = addDowntime(builder, state, {
    workloads: usersOf(state, claims),
    claims,
    volumes: of.map(({ volume }) => volume),
    disks: of.map(({ claim, volume }) => diskOf(state, volume, [claim.metadata.name], { mustBeIdle: true })),
    bindings: Object.fromEntries(of.map(({ claim, volume }) => [claim.metadata.name, volume.metadata.name])),
    resumeAt: 'cleanup',
    sourcePaused,
    snapshots,
  });
  for (const { claim, volume } of of) {
    retainForOutage(builder, claim, volume);
    const mount = mountOf(volume, claim, stopped[0]);
    builder.mounts.push({ before: mount, after: mount });
  }
}

function whileInUse(
  builder: PlanBuilder,
  state: ClusterState,
  snapshots: SnapshotOptions,
  request: SnapshotRequest,
): void {
  const { target } = request;
  const claims = snapshots.of.map(({ claim }) => claim);
  const inUse = snapshots.of.some(
    ({ claim, volume }) =>
      podsNaming(state, claim).some(mayHoldVolumes) || mayBeUsedElsewhere(state, volume.metadata.name),
  );
  builder.findings.push(
    ...claims.flatMap((claim) => claimSettled(state, claim).filter(({ id }) => id !== 'resize-in-progress')),
  );
  takeSnapshots(builder, state, { ...snapshots, inUse });
  if (!inUse) return;
  const apart = claims.length > 1 ? `, and its ${claims.length} claims are cut at different moments` : '';
  const message = `It is in use, so a snapshot holds ${heldInUse(snapshots.of)}${apart}.`;
  const fix = ['For a consistent one, with a short outage:', snapshotCommand({ ...request, stop: true })];
  builder.findings.push(warning('snapshot-in-use', kindName(target), message, fix));
}

export function planSnapshot(state: ClusterState, request: SnapshotRequest): Plan {
  const { target, className = '' } = request;
  const builder = new PlanBuilder(request, target, state.namespace);
  const missing = notFound(state, target);
  const claims = claimsOfTarget(state, target);
  builder.findings.push(...missing);
  if (claims.length + missing.length === 0)
    builder.findings.push(
      error('no-claims', kindName(target), 'It has no claims, so there is nothing to take a snapshot of.'),
    );
  const of = claims.flatMap((claim): Source[] => {
    const volume = volumeOf(state, claim);
    if (!volume) builder.findings.push(...claimSettled(state, claim));
    return volume ? [{ claim, volume }] : [];
  });
  const snapshots = { className, flag: '--class', of } as const;
  if (request.stop && of.length > 0) inOneOutage(builder, state, { ...snapshots, stage: 'swap' }, request);
  else whileInUse(builder, state, { ...snapshots, stage: 'prepare' }, request);
  for (const index of of.keys()) {
    const snapshot = placeholder('SNAPSHOT', index + 1);
    builder.add(
      'cleanup',
      { action: 'await-snapshot', snapshot, atMostSeconds: READY_SECONDS },
      { last: true },
    );
  }
  return builder.build(
    `Take ${of.length > 1 ? `${of.length} snapshots` : 'a snapshot'} of ${kindName(target)}`,
  );
}

import type { MigrateRequest } from '../request.ts';
import type { Plan } from '../../../engine/plan/plan.ts';
import {
  all,
  claimsOfTarget,
  type ClusterState,
  diskOf,
  named,
  volumeOf,
} from '../../../kube/objects/cluster-state.ts';
import { kindName, ref, type Ref, sameRef } from '../../../kube/objects/kinds.ts';
import { ordinalClaimName, ordinalOf } from '../../../kube/objects/names.ts';
import { templateNamesOf } from '../../../kube/objects/statefulsets.ts';
import type { Claim, StatefulSet, Volume } from '../../../kube/objects/types.ts';
import { policyOf } from '../../../kube/objects/volumes.ts';
import { error, type Finding } from '../../../lib/findings.ts';
import { shell } from '../../../lib/shell.ts';
import { mountOf, PlanBuilder } from '../../../planning/builder.ts';
import { backupsOfRenamed } from '../../../planning/checks/backups.ts';
import { claimFits, volumeCanBeRebound } from '../../../planning/checks/binding.ts';
import { claimDeletable } from '../../../planning/checks/claim-deletion.ts';
import { claimSettled } from '../../../planning/checks/claims.ts';
import { notFound } from '../../../planning/checks/existence.ts';
import { addDowntime } from '../../../planning/downtime.ts';
import { noteRetained, protectClaim } from '../../../planning/protect.ts';
import { claimInPlaceOf, prepareReplacement, type ReplacedClaim } from '../../../planning/replace-claim.ts';
import { successorOf, transferToExistingClaim, transferToNewClaim } from '../../../planning/transfer.ts';
import { wasMigratedFrom } from '../../../storage/migrated.ts';

// `migrate --replace`: the chart was upgraded before the migration, so the new StatefulSet runs on empty claims and
// the old claims are unused. This gives the old volumes to the new StatefulSet.

interface Handover {
  claim: Claim;
  volume: Volume;
  /** The manifest of the claim that gets the volume. */
  to: Claim;
  replaced?: ReplacedClaim;
}

/** The claims that the old StatefulSet has left, each with the name that it has under the new one. */
function leftClaims(
  state: ClusterState,
  statefulSet: StatefulSet,
  request: MigrateRequest,
): [Claim, string][] {
  const renames = Object.entries(request.templates ?? {});
  return templateNamesOf(statefulSet).flatMap((template) => {
    const old = renames.find(([, fresh]) => fresh === template)?.[0] ?? template;
    return all(state, 'PersistentVolumeClaim').flatMap((claim): [Claim, string][] => {
      const ordinal = ordinalOf(claim.metadata.name, old, request.statefulSet ?? '');
      if (ordinal === undefined || !claim.spec.volumeName || claim.metadata.deletionTimestamp) return [];
      const name = ordinalClaimName(template, statefulSet.metadata.name, ordinal);
      return name === claim.metadata.name ? [] : [[claim, name]];
    });
  });
}

function handoverOf(state: ClusterState, claim: Claim, name: string): Handover | Finding[] {
  const existing = named(state, 'PersistentVolumeClaim', name);
  const volume = volumeOf(state, claim);
  const oldVolume = existing && volumeOf(state, existing);
  if (!volume || (existing && !oldVolume))
    return [claim, existing ?? []].flat().flatMap((one) => claimSettled(state, one));
  return existing && oldVolume
    ? { claim, volume, to: claimInPlaceOf(existing, volume), replaced: { claim: existing, oldVolume } }
    : { claim, volume, to: successorOf(state, claim, volume, name) };
}

function handOver(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSet: StatefulSet,
  { claim, volume, to, replaced }: Handover,
): void {
  builder.findings.push(
    ...volumeCanBeRebound(state, volume, to),
    ...claimDeletable(state, claim, false),
    ...backupsOfRenamed(state, claim, to),
    ...(replaced ? [] : claimFits(state, to, [])),
  );
  protectClaim(builder, state, claim);
  builder.mounts.push({
    before: mountOf(volume, claim),
    after: { ...mountOf(volume, to, statefulSet), policy: 'Retain' },
  });
  if (replaced) prepareReplacement(builder, state, replaced, volume);
  const transfer = { volume, from: claim, to };
  const deletion = replaced
    ? transferToExistingClaim(builder, transfer, replaced)
    : transferToNewClaim(builder, transfer, 'swap');
  builder.add('cleanup', deletion, { last: true });
}

function addHandovers(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSet: StatefulSet,
  handovers: Handover[],
  request: MigrateRequest,
): void {
  const displaced = handovers.flatMap(({ replaced }) => replaced ?? []);
  addDowntime(builder, state, {
    workloads: [statefulSet],
    mends: [statefulSet],
    stopsAllReplicas: true,
    claims: [...handovers, ...displaced].map(({ claim }) => claim),
    volumes: [...handovers.map(({ volume }) => volume), ...displaced.map(({ oldVolume }) => oldVolume)],
    disks: [
      ...handovers.map(({ claim, volume, to }) =>
        diskOf(state, volume, [claim.metadata.name, to.metadata.name]),
      ),
      ...displaced.map(({ claim, oldVolume }) => diskOf(state, oldVolume, [claim.metadata.name])),
    ],
    bindings: Object.fromEntries(handovers.map(({ to, volume }) => [to.metadata.name, volume.metadata.name])),
    resumeAt: 'cleanup',
    sourcePaused: request.sourcePaused,
    snapshots: {
      className: request.snapshot,
      stage: 'swap',
      last: true,
      of: handovers.map(({ to, volume }) => ({ claim: to, volume })),
    },
  });
  for (const handover of handovers) handOver(builder, state, statefulSet, handover);
  if (handovers.some(({ volume }) => policyOf(volume) !== 'Retain')) noteRetained(builder, statefulSet);
}

/** The StatefulSet that gets the claims. */
export function heirOf({ name, statefulSet = '' }: MigrateRequest, namespace: string): Ref<'StatefulSet'> {
  return ref('StatefulSet', name ?? statefulSet, namespace);
}

export function planLeftClaims(builder: PlanBuilder, state: ClusterState, request: MigrateRequest): Plan {
  const { subject } = builder;
  const heir = heirOf(request, state.namespace);
  const statefulSet = named(state, 'StatefulSet', heir.name);
  const found = (statefulSet ? leftClaims(state, statefulSet, request) : []).map(([claim, name]) =>
    handoverOf(state, claim, name),
  );
  const handovers = found.filter((one): one is Handover => !Array.isArray(one));
  builder.findings.push(...notFound(state, heir), ...found.filter((one) => Array.isArray(one)).flat());
  if (statefulSet && handovers.length > 0) addHandovers(builder, state, statefulSet, handovers, request);
  else if (claimsOfTarget(state, heir).some((claim) => wasMigratedFrom(claim, subject)))
    builder.notes.push(`${kindName(heir)} has the old data already.`);
  else if (statefulSet && found.length === 0) {
    const message = `It has left no claim for a claim template of ${kindName(heir)}.`;
    const fix = [
      'If a template had another name, pass --template OLD=NEW. To see what lies unused:',
      shell`kubectl storage audit -n ${state.namespace}`,
    ];
    builder.findings.push(error('no-claims', kindName(subject), message, fix));
  }
  return builder.build(
    `Give ${kindName(heir)} the claims that ${sameRef(heir, subject) ? 'it' : kindName(subject)} has left`,
  );
}

import { all, named, type ClusterState, workloadsUsing } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, type Ref, refOf } from '../../kube/objects/kinds.ts';
import { belongsTo, isParked, mayHoldVolumes } from '../../kube/objects/pods.ts';
import { serviceSelects } from '../../kube/objects/selectors.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, Workload } from '../../kube/objects/types.ts';
import { retainsClaims, templateClaims } from '../../kube/objects/volumes.ts';
import { isOfAbsentReplica, podSpecOf } from '../../kube/objects/workloads.ts';
import { asWarning, error, info, warning, type Finding } from '../../lib/findings.ts';
import { type Advice, mentioning, shell } from '../../lib/shell.ts';
import { backupsOfRenamed } from '../../planning/checks/backups.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import {
  notesOnRenaming,
  claimSettled,
  releaseEvidence,
  volumeHasUsableNode,
} from '../../planning/checks/claims.ts';
import { nameTaken } from '../../planning/checks/existence.ts';
import { notOperated } from '../../planning/checks/operators.ts';
import { podsFitQuota, quotaShortfall, withinLimitRange } from '../../planning/checks/quota.ts';
import { rolloutUnfinished } from '../../planning/checks/restart.ts';
import { volumeInSource } from '../../planning/checks/sources.ts';
import { otherUsers, podNodesReady } from '../../planning/checks/users.ts';
import {
  workloadCanBeStopped,
  referencesExist,
  restartEffects,
  rolloutState,
} from '../../planning/checks/workload.ts';
import { selectsOnHash } from '../../planning/conversion/checks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import type { Migration } from './migration.ts';
import { conversionArgs, type MigrateRequest } from './request.ts';
import { checkSharing, sharersOf } from './shared-claims.ts';
import { helmRollbackRisk, sourceMustFollow } from './source-checks.ts';

/** `--claims` does not go with `--to`, where the manifests decide what is kept. */
function howToKeep({ request, claims }: Migration, claim: Claim): string {
  if (request.fromManifests && !claims.find((one) => one.claim === claim)?.template)
    return `Keep the claim: in the manifests of --to, mount ${kindName(claim)} under its present name. Most charts have a value for that, such as existingClaim.`;
  return request.fromManifests
    ? mentioning`Keep the claim: in the manifests of --to, mount ${kindName(claim)} by name in place of its claim template. Most charts have a value for that, such as existingClaim. If convert wrote the manifests, restore the files and convert again with --keep-claim ${claim.metadata.name}.`
    : 'Keep the claim: pass --claims keep.';
}

function claimsCanMove(state: ClusterState, migration: Migration): Finding[] {
  const { claims, transfers, original, replacement, shortfall } = migration;
  return [
    ...claims.flatMap(({ claim, newName }) => {
      const keepsName = newName === claim.metadata.name;
      const sharers = keepsName ? sharersOf(state, claim, original) : [];
      return [
        ...claimSettled(state, claim),
        ...checkSharing(state, { claim, original, replacement, sharers }),
        ...otherUsers(state, claim, [original, ...sharers], { needsRelease: !keepsName, keepsName }),
        ...podNodesReady(state, claim),
      ];
    }),
    ...transfers.flatMap(({ claim, volume, successor }) => [
      ...releaseEvidence(state, volume),
      ...volumeInSource(state, volume, successor && howToKeep(migration, claim)),
    ]),
    ...transfers.flatMap(({ claim, volume, successor }) =>
      successor
        ? [
            ...notesOnRenaming(state, claim, volume),
            ...claimDeletable(state, claim, shortfall !== undefined),
            ...withinLimitRange(state, successor),
            ...backupsOfRenamed(state, claim, successor),
          ]
        : [],
    ),
  ];
}

/** Advice for when an upgrade has already created the StatefulSet: how to give it the old data. */
function howToHandOver(
  { original, replacement, request }: Migration,
  claim: Claim,
  successor: Claim,
): Advice[] {
  const there = ['-n', claim.metadata.namespace ?? ''];
  const commands = isStatefulSet(original)
    ? [
        shell`kubectl storage retain ${kubectlArgs(original)}`,
        shell`kubectl delete ${kubectlArgs(original)} --cascade=foreground`,
        shell`kubectl storage migrate ${kindName(original)} ${conversionArgs({ name: replacement.metadata.name, templates: request.templates })} --replace ${there}`,
      ]
    : [shell`kubectl storage rename ${kindName(claim)} ${successor.metadata.name} --replace ${there}`];
  return [`If that ${replacement.kind} should have the old data instead:`, ...commands];
}

/** An upgrade that was rejected has still created its new claims. */
function howToClear(claim: Claim): Advice[] {
  return [
    'No workload uses it. If a failed upgrade or sync has left it, take it out of the way, keeping its disk:',
    shell`kubectl storage retain ${kubectlArgs(claim)}`,
    shell`kubectl delete ${kubectlArgs(claim)}`,
  ];
}

function howToFreeName(
  state: ClusterState,
  { fromManifests }: MigrateRequest,
  successor: Claim,
  template: string | undefined,
): string | Advice[] {
  const existing = named(state, 'PersistentVolumeClaim', successor.metadata.name);
  if (existing && fromManifests && workloadsUsing(state, existing).length === 0) return howToClear(existing);
  if (template) return 'Choose another name with --template or --name.';
  return fromManifests
    ? 'Give the claim another name in the manifests of --to.'
    : 'Choose another name with --name, or pass --claims keep.';
}

function namesFree(state: ClusterState, migration: Migration): Finding[] {
  const { replacement, transfers, inPlace } = migration;
  const existing = named(
    state,
    refOf<'Deployment' | 'StatefulSet'>(replacement).kind,
    replacement.metadata.name,
  );
  const isLeftover = existing && isParked(existing.spec.template.spec);
  const fix = isLeftover
    ? [
        'A rollback has parked it, without the data. To migrate again, first:',
        shell`kubectl delete ${kubectlArgs(existing)}`,
      ]
    : 'Choose another name with --name.';
  const taken = inPlace ? [] : nameTaken(state, replacement, fix);
  const isUpgraded = taken.length > 0 && (isStatefulSet(replacement) || !isStatefulSet(migration.original));
  return [
    ...taken,
    ...transfers.flatMap(({ claim, successor, template }) => {
      if (!successor) return [];
      const fix = isUpgraded
        ? howToHandOver(migration, claim, successor)
        : howToFreeName(state, migration.request, successor, template);
      return nameTaken(state, successor, fix);
    }),
  ];
}

/** Reports existing claims that a replica would pick up by name, although the migration puts no data in them. */
function noStrangeClaims(state: ClusterState, { replacement, claims, request }: Migration): Finding[] {
  if (!isStatefulSet(replacement)) return [];
  return templateClaims(replacement, all(state, 'PersistentVolumeClaim'))
    .filter(({ claim }) => !claims.some(({ newName }) => newName === claim.metadata.name))
    .map(({ claim, ordinal }) =>
      request.otherReplicas === 'clone' && ordinal < (replacement.spec.replicas ?? 1)
        ? error(
            'name-taken',
            kindName(claim),
            'It exists already, so no clone can take its name.',
            'Rename or delete it.',
          )
        : warning(
            'ordinal-claim-exists',
            kindName(claim),
            `Replica ${ordinal} would start on this claim, with whatever it holds.`,
            'If it should not, choose another name with --template or --name.',
          ),
    );
}

function newPodsFitQuota(state: ClusterState, { original, replacement }: Migration): Finding[] {
  const oldPods = all(state, 'Pod').filter((pod) => belongsTo(pod, refOf(original)) && mayHoldVolumes(pod));
  return podsFitQuota(
    state,
    Array.from({ length: replacement.spec.replicas ?? 1 }, () => replacement.spec.template.spec),
    oldPods.map(({ spec }) => spec),
  );
}

function newClaimsFitQuota(state: ClusterState, migration: Migration): Finding[] {
  const { original, replacement, transfers, shortfall, request } = migration;
  const replicas = replacement.spec.replicas ?? 1;
  const renamed = transfers.filter(({ successor }) => successor).map(({ claim }) => claim);
  const eventual = transfers.flatMap(({ claim, successor, template }) => [
    ...(successor ? [successor] : []),
    ...Array.from({ length: template && request.otherReplicas ? replicas - 1 : 0 }, () => successor ?? claim),
  ]);
  const lasting = quotaShortfall(state, eventual, shortfall ? renamed : []);
  if (lasting) {
    const canKeep = !isStatefulSet(original) && !request.fromManifests;
    const fix = canKeep ? 'Raise the quota, or pass --claims keep.' : 'Raise the quota.';
    return [error('quota', kindName(replacement), `Its claims do not fit: ${lasting}.`, fix)];
  }
  if (!shortfall) return [];
  const unpausable = renamed.find((claim) => {
    const sources = allSourcesOf(state, claim);
    return sources.length > 0 && sources.every(({ kind }) => kind === 'Helm');
  });
  if (unpausable) {
    const message = `There is no room for a second claim (${shortfall}), and Helm would put this one back, empty, if it were deleted first.`;
    return [error('quota', kindName(unpausable), message, 'Raise the quota for now, or keep the claim.')];
  }
  const message = `There is no room for a second claim (${shortfall}), so the old one is deleted first, during the downtime.`;
  const fix = 'For a shorter downtime, raise the quota for now.';
  return [warning('no-quota-headroom', kindName(original), message, fix)];
}

function clonesPossible(_: ClusterState, { transfers, request, replacement }: Migration): Finding[] {
  if (request.otherReplicas !== 'clone' || (replacement.spec.replicas ?? 1) < 2) return [];
  const message = 'Only a CSI volume with a storage class can be cloned.';
  const fix = 'Pass --other-replicas empty, or keep the claim.';
  return transfers
    .filter(({ template, volume }) => template && !(volume.spec.csi && volume.spec.storageClassName))
    .map(({ volume }) => error('cannot-clone', kindName(volume), message, fix));
}

/**
 * Reports Services that select by `pod-template-hash` alone. Only live pods have that label, so the checks on
 * manifests cannot see these.
 */
function servicesOnHashAlone(state: ClusterState, { original }: Migration): Finding[] {
  const pods = all(state, 'Pod').filter((pod) => belongsTo(pod, refOf(original)));
  const selector = { ...original.spec.template.metadata?.labels, 'pod-template-hash': null };
  return all(state, 'Service')
    .filter(({ spec }) => Object.keys(spec.selector ?? {}).join() === 'pod-template-hash')
    .filter((service) => pods.some(({ metadata }) => serviceSelects(service, metadata.labels)))
    .map((service) => selectsOnHash(service, selector));
}

/** Checks that the new pod can start. At 0 replicas the migration starts no pod, so the errors become warnings. */
function podCanStart(state: ClusterState, migration: Migration): Finding[] {
  const { replacement, transfers, findings, dependencies } = migration;
  const pod = podSpecOf(replacement);
  const reported = findings.filter(({ id }) => id === 'claim-missing').map(({ object }) => object);
  const obstacles = [
    ...referencesExist(state, pod, [
      ...reported,
      ...[
        ...dependencies.missing,
        ...dependencies.newClaims,
        ...transfers.flatMap(({ successor }) => successor ?? []),
      ].map(kindName),
    ]),
    ...transfers
      .filter(
        ({ claim, successor = claim }) =>
          !isOfAbsentReplica(replacement, successor.metadata.name, replacement.spec.replicas || 1),
      )
      .flatMap(({ volume }) => volumeHasUsableNode(state, volume, pod)),
  ];
  return replacement.spec.replicas === 0 ? obstacles.map(asWarning) : obstacles;
}

function workloadCanChange(state: ClusterState, { original, replacement, transfers }: Migration): Finding[] {
  const pod = podSpecOf(replacement);
  const volumes = transfers.map(({ volume }) => volume);
  const findings = [
    ...notOperated(original),
    ...workloadCanBeStopped(state, original, volumes),
    ...(isStatefulSet(original) ? rolloutUnfinished(original) : rolloutState(state, original)),
    ...(original.spec.replicas === 0
      ? []
      : restartEffects(kindName(original), pod, volumes, podSpecOf(original))),
  ];
  if (isStatefulSet(replacement) && !retainsClaims(replacement)) {
    const message =
      'Its retention policy deletes claims when it is scaled down or deleted; only Retain on the volume then keeps the data.';
    const fix = 'Set persistentVolumeClaimRetentionPolicy to Retain.';
    findings.push(warning('retention-deletes', kindName(replacement), message, fix));
  }
  return findings;
}

export function checkMigration(state: ClusterState, migration: Migration): Finding[] {
  return [
    ...[
      workloadCanChange,
      podCanStart,
      servicesOnHashAlone,
      claimsCanMove,
      namesFree,
      noStrangeClaims,
      newPodsFitQuota,
      newClaimsFitQuota,
      clonesPossible,
      sourceMustFollow,
      helmRollbackRisk,
    ].flatMap((check) => check(state, migration)),
    info('not-a-backup', '', 'Retain is not a backup: it keeps the disk, whatever is written to it.'),
    ...(isStatefulSet(migration.original) || !isStatefulSet(migration.replacement)
      ? []
      : [info('no-failover', '', "A StatefulSet's pod is not replaced while its node is unreachable.")]),
  ];
}

/** For a workload that is already migrated: an error, unless its successor has the name and kind asked for now. */
export function migratedAsAsked(
  subject: Ref,
  successor: Workload,
  { name, kind }: MigrateRequest,
): Finding[] {
  const { metadata } = successor;
  if ((name ?? metadata.name) === metadata.name && (!kind || kind === successor.kind.toLowerCase()))
    return [];
  const message = `It has been migrated to ${kindName(successor)}.`;
  return [error('not-found', kindName(subject), message, `Migrate ${kindName(successor)} instead.`)];
}

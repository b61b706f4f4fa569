import { asWarning, error, info, warning, type Finding } from '../model/findings.ts';
import { refOf, spell } from '../model/kinds.ts';
import { belongsTo, claimsOf, mayHoldVolumes } from '../model/pods.ts';
import { serviceSelects } from '../model/selectors.ts';
import { shell } from '../model/shell.ts';
import { all, type Snapshot } from '../model/snapshot.ts';
import { allSourcesOf } from '../model/sources.ts';
import { retainsClaims, templateClaims } from '../model/volumes.ts';
import type { Migration } from '../plans/migration-steps.ts';
import { claimRenamable, claimSettled, releaseEvidence, volumeReachable } from './claims.ts';
import { selectsOnHash } from './conversion.ts';
import { nameTaken } from './existence.ts';
import { podsFitQuota, quotaShortfall, withinLimitRange } from './quota.ts';
import { sourceMustFollow, volumeInSource } from './sources.ts';
import { claimDeletable } from './claim-deletion.ts';
import { otherUsers, podsCanBeSeenToStop } from './users.ts';
import { oursToStop, referencesExist, restartEffects, rolloutState } from './workload.ts';

function claimsCanMove(snapshot: Snapshot, { claims, moves, deployment, shortfall }: Migration): Finding[] {
  return [
    ...claims.flatMap(({ claim, newName }) => [
      ...claimSettled(snapshot, claim),
      ...otherUsers(snapshot, claim, [deployment], newName !== claim.metadata.name),
      ...podsCanBeSeenToStop(snapshot, claim),
    ]),
    ...moves.flatMap(({ volume, successor }) => [
      ...releaseEvidence(snapshot, volume),
      ...volumeInSource(snapshot, volume, successor !== undefined),
    ]),
    ...moves.flatMap(({ claim, volume, successor }) =>
      successor
        ? [
            ...claimRenamable(snapshot, claim, volume),
            ...claimDeletable(snapshot, claim, shortfall !== undefined),
            ...withinLimitRange(snapshot, successor),
          ]
        : [],
    ),
  ];
}

function namesFree(snapshot: Snapshot, { statefulSet, moves, request }: Migration): Finding[] {
  const taken = nameTaken(snapshot, statefulSet, 'Choose another name with --name.');
  const replicas = statefulSet.spec.replicas ?? 1;
  const leftovers = templateClaims(statefulSet, all(snapshot, 'PersistentVolumeClaim')).filter(
    ({ ordinal }) => ordinal > 0,
  );
  return [
    ...taken,
    ...moves.flatMap(({ claim, successor }) => {
      if (!successor) return [];
      const replace = shell`kubectl storage rename ${spell(claim)} ${successor.metadata.name} --replace -n ${snapshot.namespace}`;
      const fix =
        taken.length > 0
          ? ['If that StatefulSet should have the old data instead:', replace]
          : 'Choose another name with --template or --name.';
      return nameTaken(snapshot, successor, fix);
    }),
    ...leftovers.map(({ claim, ordinal }) =>
      request.otherReplicas === 'clone' && ordinal < replicas
        ? error(
            'name-taken',
            spell(claim),
            'It exists already, so no clone can take its name.',
            'Rename or delete it.',
          )
        : warning(
            'ordinal-claim-exists',
            spell(claim),
            `Replica ${ordinal} would start on this claim, with whatever it holds.`,
            'If it should not, choose another name with --template or --name.',
          ),
    ),
  ];
}

function fitsQuota(
  snapshot: Snapshot,
  { deployment, statefulSet, moves, shortfall, request }: Migration,
): Finding[] {
  const replicas = statefulSet.spec.replicas ?? 1;
  const oldPods = all(snapshot, 'Pod').filter(
    (pod) => belongsTo(pod, refOf(deployment)) && mayHoldVolumes(pod),
  );
  const findings = podsFitQuota(
    snapshot,
    Array.from({ length: replicas }, () => statefulSet.spec.template.spec),
    oldPods.map(({ spec }) => spec),
  );
  const renamed = moves.filter(({ successor }) => successor).map(({ claim }) => claim);
  const eventual = moves.flatMap(({ claim, successor, template }) => [
    ...(successor ? [successor] : []),
    ...Array.from({ length: template && request.otherReplicas ? replicas - 1 : 0 }, () => successor ?? claim),
  ]);
  const lasting = quotaShortfall(snapshot, eventual, shortfall ? renamed : []);
  if (lasting)
    return [
      ...findings,
      error(
        'quota',
        spell(statefulSet),
        `Its claims do not fit: ${lasting}.`,
        'Raise the quota, or pass --claims keep.',
      ),
    ];
  if (!shortfall) return findings;
  const unpausable = renamed.find((claim) => {
    const sources = allSourcesOf(snapshot, claim);
    return sources.length > 0 && sources.every(({ kind }) => kind === 'Helm');
  });
  if (unpausable) {
    const message = `There is no room for a second claim (${shortfall}), and Helm would put this one back, empty, if it were deleted first.`;
    return [
      ...findings,
      error('quota', spell(unpausable), message, 'Raise the quota for now, or keep the claim.'),
    ];
  }
  const message = `There is no room for a second claim (${shortfall}), so the old one is deleted first, during the downtime.`;
  return [
    ...findings,
    warning(
      'no-quota-headroom',
      spell(deployment),
      message,
      'For a shorter downtime, raise the quota for now.',
    ),
  ];
}

function clonesPossible(_: Snapshot, { moves, request, statefulSet }: Migration): Finding[] {
  if (request.otherReplicas !== 'clone' || (statefulSet.spec.replicas ?? 1) < 2) return [];
  return moves
    .filter(({ template, volume }) => template && !(volume.spec.csi && volume.spec.storageClassName))
    .map(({ volume }) =>
      error(
        'cannot-clone',
        spell(volume),
        'Only a CSI volume with a storage class can be cloned.',
        'Pass --other-replicas empty, or keep the claim.',
      ),
    );
}

/** The manifests cannot tell whose pods such a Service selects; the live pods can. */
function servicesOnHashAlone(snapshot: Snapshot, { deployment }: Migration): Finding[] {
  const pods = all(snapshot, 'Pod').filter((pod) => belongsTo(pod, refOf(deployment)));
  const selector = { ...deployment.spec.template.metadata?.labels, 'pod-template-hash': null };
  return all(snapshot, 'Service')
    .filter(({ spec }) => Object.keys(spec.selector ?? {}).join() === 'pod-template-hash')
    .filter((service) => pods.some(({ metadata }) => serviceSelects(service, metadata.labels)))
    .map((service) => selectsOnHash(service, selector));
}

/** At 0 replicas the migration starts no pod, so what would keep one from starting can wait. */
function podCanStart(snapshot: Snapshot, { statefulSet, moves, findings }: Migration): Finding[] {
  const pod = statefulSet.spec.template.spec;
  const reported = claimsOf(pod).filter((name) =>
    findings.some(({ id, object }) => id === 'claim-missing' && object === `pvc/${name}`),
  );
  const obstacles = [
    ...referencesExist(snapshot, pod, reported),
    ...moves.flatMap(({ volume }) => volumeReachable(snapshot, volume, pod)),
  ];
  return statefulSet.spec.replicas === 0 ? obstacles.map(asWarning) : obstacles;
}

function workloadCanChange(snapshot: Snapshot, { deployment, statefulSet, moves }: Migration): Finding[] {
  const pod = statefulSet.spec.template.spec;
  const volumes = moves.map(({ volume }) => volume);
  const findings = [
    ...oursToStop(snapshot, deployment, volumes),
    ...rolloutState(snapshot, deployment),
    ...(deployment.spec.replicas === 0 ? [] : restartEffects(spell(deployment), pod, volumes)),
  ];
  if (!retainsClaims(statefulSet)) {
    const message =
      'Its retention policy deletes claims when it is scaled down or deleted; only Retain on the volume then keeps the data.';
    findings.push(
      warning(
        'retention-deletes',
        spell(statefulSet),
        message,
        'Set persistentVolumeClaimRetentionPolicy to Retain.',
      ),
    );
  }
  return findings;
}

export function checkMigration(snapshot: Snapshot, migration: Migration): Finding[] {
  return [
    ...[
      workloadCanChange,
      podCanStart,
      servicesOnHashAlone,
      claimsCanMove,
      namesFree,
      fitsQuota,
      clonesPossible,
      sourceMustFollow,
    ].flatMap((check) => check(snapshot, migration)),
    info('not-a-backup', '', 'Retain is not a backup: it keeps the disk, whatever is written to it.'),
    info('no-failover', '', "A StatefulSet's pod is not replaced while its node is unreachable."),
  ];
}

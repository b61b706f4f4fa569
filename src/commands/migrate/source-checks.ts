import { all, named, workloadsUsing, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { nearest, ordinalClaimName } from '../../kube/objects/names.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import { isStatefulSet, templateNamesOf } from '../../kube/objects/statefulsets.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { isShared, isReleased } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { shell, asRepeat, script } from '../../lib/shell.ts';
import { HELM_RELEASE, nameSource } from '../../storage/owners/marks.ts';
import type { Migration } from './migration.ts';
import { flagsBesideManifests } from './request.ts';

/** Explains what the next upgrade or sync will do, and what the chart or repository must contain. */
export function sourceMustFollow(_: ClusterState, migration: Migration): Finding[] {
  const { sources, original, replacement, transfers, request, inPlace } = migration;
  const source = sources.at(-1);
  if (!source || inPlace) return [];
  const isChart = sources.some(({ kind }) => kind === 'Helm');
  const lost = transfers.some(({ successor }) => successor) ? ', with its claim Lost,' : '';
  const parked = `${nameSource(source)} would put it back, so it stays parked${lost} and shows as unhealthy until the ${isChart ? 'chart' : 'repository'} has ${isStatefulSet(original) || !isStatefulSet(replacement) ? kindName(replacement) : 'the StatefulSet'}.`;
  if (request.fromManifests) return [info('source-owned', kindName(original), parked)];
  const fields = isStatefulSet(replacement)
    ? `name ${replacement.metadata.name}, serviceName ${replacement.spec.serviceName}, the same selector and claim templates (${templateNamesOf(replacement).join(', ') || 'none'})`
    : `name ${replacement.metadata.name} and the same selector`;
  const next = `The next ${isChart ? 'upgrade' : 'sync'} starts no old pod, and adopts the ${replacement.kind} only with ${fields}.`;
  const ofFiles = isStatefulSet(original)
    ? shell`kubectl kustomize DIR`
    : shell`kubectl storage convert -f DIR --deployment ${original.metadata.name}`;
  const release = sources.find(({ kind }) => kind === 'Helm');
  const render = release
    ? shell`helm upgrade ${release.name} CHART --dry-run=server -n ${release.namespace ?? original.metadata.namespace ?? ''}`
    : ofFiles;
  const migrate = asRepeat(
    shell`kubectl storage migrate ${kubectlArgs(original)} --to - ${flagsBesideManifests(request)} --yes`,
  );
  const fix = [
    'For an exact match, migrate to what the new version renders:',
    script`${render} | ${migrate}`,
  ];
  return [warning('source-owned', kindName(original), `${parked} ${next}`, fix)];
}

/**
 * The single-node claims that would get two writers if `helm rollback` recreated the original beside its replacement.
 */
export function claimsHelmCanShare({ sources, transfers, inPlace }: Migration): Claim[] {
  if (inPlace || !sources.some(({ kind }) => kind === 'Helm')) return [];
  return transfers.filter(({ claim, successor }) => !successor && !isShared(claim)).map(({ claim }) => claim);
}

export function helmRollbackRisk(_: ClusterState, migration: Migration): Finding[] {
  const isPlainHelm = migration.sources.length === 1;
  const message = isPlainHelm
    ? `The ${migration.original.kind} stays parked until finish. After that, a helm rollback to a revision that has it would start a second writer on this claim.`
    : `A helm rollback after the upgrade, as Flux's remediation runs, would start the ${migration.original.kind} as a second writer on this claim.`;
  const fix = isPlainHelm
    ? 'Run finish only once the upgrade has succeeded, and go back with kubectl storage rollback.'
    : 'Turn remediation off for this upgrade, or let the claim be renamed.';
  return claimsHelmCanShare(migration).map((claim) =>
    warning('helm-rollback', kindName(claim), message, fix),
  );
}

/** Explains a name that is a Helm release rather than a Deployment. The Deployment usually has a longer name. */
export function namesRelease(state: ClusterState, name: string): Finding[] {
  const deployments = all(state, 'Deployment').filter(
    ({ metadata, spec }) =>
      metadata.annotations?.[HELM_RELEASE] === name && claimsOf(spec.template.spec).length > 0,
  );
  if (deployments.length === 0) return [];
  const message = `There is no such Deployment in namespace ${state.namespace}: ${name} is a Helm release.`;
  const fix = `Name its Deployment: ${deployments.map(({ metadata }) => metadata.name).join(' or ')}.`;
  return [error('not-found', `deploy/${name}`, message, fix)];
}

/** The chart was switched before the data was moved: the StatefulSet runs on a new claim, and the old data lies idle. */
export function upgradeCameFirst(state: ClusterState, deployment: string): Finding[] {
  const { namespace } = state;
  const [name] = nearest(
    deployment,
    all(state, 'StatefulSet').map(({ metadata }) => metadata.name),
  );
  const statefulSet = named(state, 'StatefulSet', name);
  const templates = statefulSet?.spec.volumeClaimTemplates ?? [];
  if (!statefulSet || !name || templates.length === 0) return [];
  const deployments = all(state, 'Deployment').map(({ metadata }) => metadata.name);
  const mayBeTypo =
    name !== deployment &&
    nearest(deployment, deployments).some((near) => !near.startsWith(`${deployment}-`));
  if (mayBeTypo) return [];
  const destination = (oldClaim: string): string => {
    const template =
      templates.find(({ metadata }) => oldClaim.includes(metadata?.name ?? '')) ?? templates[0];
    return ordinalClaimName(template?.metadata?.name ?? '', name, 0);
  };
  const idleClaims = all(state, 'PersistentVolumeClaim')
    .filter((claim) => claim.status?.phase === 'Bound' && workloadsUsing(state, claim).length === 0)
    .map((claim) => ({ holder: claim, claim: claim.metadata.name, command: 'rename' }));
  const releasedVolumes = all(state, 'PersistentVolume')
    .filter(({ spec }) => spec.claimRef?.namespace === namespace)
    .filter((volume) => isReleased(volume, named(state, 'PersistentVolumeClaim', volume.spec.claimRef?.name)))
    .map((volume) => ({ holder: volume, claim: volume.spec.claimRef?.name ?? '', command: 'rebind' }));
  const idle = [...idleClaims, ...releasedVolumes];
  const related = idle.filter(({ claim }) => claim.includes(deployment));
  return (related.length > 0 ? related : idle).map(({ holder, claim, command }) =>
    error(
      'upgrade-came-first',
      kindName(holder),
      `deploy/${deployment} is gone, and ${kindName(statefulSet)} runs on a claim of its own. This may hold the old data${command === 'rebind' ? ` (it was pvc/${claim})` : ''}.`,
      [
        "To put it in that claim's place, keeping both volumes:",
        shell`kubectl storage ${command} ${kindName(holder)} ${destination(claim)} --replace -n ${namespace}`,
      ],
    ),
  );
}

/** Explains a StatefulSet that no longer exists, but whose claims are still there, unused. */
export function leftItsClaims(state: ClusterState, name: string): Finding[] {
  const left = all(state, 'PersistentVolumeClaim').filter(
    (claim) =>
      claim.metadata.name.replace(/-\d+$/, '').endsWith(`-${name}`) &&
      workloadsUsing(state, claim).length === 0,
  );
  if (left.length === 0) return [];
  const message = `It is gone, and has left ${left.map(kindName).join(', ')}.`;
  const fix = [
    'To give them to the StatefulSet that has taken its place, keeping all volumes:',
    shell`kubectl storage migrate ${`sts/${name}`} --name NEW-NAME --replace -n ${state.namespace}`,
  ];
  return [error('upgrade-came-first', `sts/${name}`, message, fix)];
}

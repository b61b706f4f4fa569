import { all, named, workloadsUsing, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { nearest, ordinalClaimName } from '../../kube/objects/names.ts';
import { error, info, warning, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { nameSource } from '../../owners/marks.ts';
import type { Migration } from './migration.ts';

/** Explains what the next upgrade or sync will do, and what the chart or repository must contain. */
export function sourceMustFollow(_: ClusterState, migration: Migration): Finding[] {
  const { sources, deployment, statefulSet, transfers, request } = migration;
  const source = sources.at(-1);
  if (!source) return [];
  const isChart = sources.some(({ kind }) => kind === 'Helm');
  const lost = transfers.some(({ successor }) => successor) ? ', with its claim Lost,' : '';
  const parked = `${nameSource(source)} would put it back, so it stays parked${lost} and shows as unhealthy until the ${isChart ? 'chart' : 'repository'} has the StatefulSet.`;
  if (request.fromManifests) return [info('source-owned', kindName(deployment), parked)];
  const templates = transfers.flatMap(({ template }) => template ?? []).join(', ') || 'none';
  const fields = `name ${statefulSet.metadata.name}, serviceName ${statefulSet.spec.serviceName}, the same selector and claim templates (${templates})`;
  const next = `The next ${isChart ? 'upgrade' : 'sync'} starts no old pod, and adopts the StatefulSet only with ${fields}.`;
  const render = isChart
    ? 'helm template …'
    : shell`kubectl storage convert -f DIR --deployment ${deployment.metadata.name}`;
  const migrate = shell`kubectl storage migrate ${kubectlArgs(deployment)} --to - --yes`;
  const fix = ['For an exact match, migrate to what the new version renders:', `${render} | ${migrate}`];
  return [warning('source-owned', kindName(deployment), `${parked} ${next}`, fix)];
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
    .filter(({ spec, status }) => status?.phase === 'Released' && spec.claimRef?.namespace === namespace)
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

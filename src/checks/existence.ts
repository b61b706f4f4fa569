import { error, type Finding } from '../model/findings.ts';
import { KINDS, spell, type Ref } from '../model/kinds.ts';
import { didYouMean, nearest, ordinalClaimName } from '../model/names.ts';
import type { KubeObject } from '../model/objects.ts';
import { shell } from '../model/shell.ts';
import { all, allObjects, named, workloadsUsing, type Snapshot } from '../model/snapshot.ts';

export function notFound(snapshot: Snapshot, target: Ref): Finding[] {
  const { kind, name } = target;
  if (named(snapshot, kind, name) || snapshot.unreadable.includes(kind)) return [];
  const { namespaced, short } = KINDS[kind];
  const where = namespaced ? ` in namespace ${snapshot.namespace}` : '';
  const names = all(snapshot, kind).map(({ metadata }) => metadata.name);
  const isStatefulSet = kind === 'Deployment' && named(snapshot, 'StatefulSet', name);
  const lookAround = ['See which there are:', shell`kubectl get ${short} ${namespaced ? ['-A'] : []}`];
  const fix = isStatefulSet
    ? `sts/${name} is a StatefulSet already.`
    : (didYouMean(name, names) ?? lookAround);
  return [error('not-found', spell(target), `There is no such ${kind}${where}.`, fix)];
}

export function nameTaken(snapshot: Snapshot, object: KubeObject, fix: string | string[]): Finding[] {
  const isTaken = allObjects(snapshot).some(
    ({ kind, metadata }) => kind === object.kind && metadata.name === object.metadata.name,
  );
  return isTaken ? [error('name-taken', spell(object), 'It exists already.', fix)] : [];
}

/** The chart was switched before the data was moved: the StatefulSet runs on a new claim, and the old data lies idle. */
export function upgradeCameFirst(snapshot: Snapshot, deployment: string): Finding[] {
  const { namespace } = snapshot;
  const [name] = nearest(
    deployment,
    all(snapshot, 'StatefulSet').map(({ metadata }) => metadata.name),
  );
  const statefulSet = named(snapshot, 'StatefulSet', name);
  const templates = statefulSet?.spec.volumeClaimTemplates ?? [];
  if (!statefulSet || !name || templates.length === 0) return [];
  const deployments = all(snapshot, 'Deployment').map(({ metadata }) => metadata.name);
  const mayBeTypo =
    name !== deployment &&
    nearest(deployment, deployments).some((near) => !near.startsWith(`${deployment}-`));
  if (mayBeTypo) return [];
  const destination = (oldClaim: string): string => {
    const template =
      templates.find(({ metadata }) => oldClaim.includes(metadata?.name ?? '')) ?? templates[0];
    return ordinalClaimName(template?.metadata?.name ?? '', name, 0);
  };
  const idleClaims = all(snapshot, 'PersistentVolumeClaim')
    .filter((claim) => claim.status?.phase === 'Bound' && workloadsUsing(snapshot, claim).length === 0)
    .map((claim) => ({ holder: claim, claim: claim.metadata.name, command: 'rename' }));
  const releasedVolumes = all(snapshot, 'PersistentVolume')
    .filter(({ spec, status }) => status?.phase === 'Released' && spec.claimRef?.namespace === namespace)
    .map((volume) => ({ holder: volume, claim: volume.spec.claimRef?.name ?? '', command: 'rebind' }));
  const idle = [...idleClaims, ...releasedVolumes];
  const related = idle.filter(({ claim }) => claim.includes(deployment));
  return (related.length > 0 ? related : idle).map(({ holder, claim, command }) =>
    error(
      'upgrade-came-first',
      spell(holder),
      `deploy/${deployment} is gone, and ${spell(statefulSet)} runs on a claim of its own. This may hold the old data${command === 'rebind' ? ` (it was pvc/${claim})` : ''}.`,
      [
        "To put it in that claim's place, keeping both volumes:",
        shell`kubectl storage ${command} ${spell(holder)} ${destination(claim)} --replace -n ${namespace}`,
      ],
    ),
  );
}

// The rights that a rehearsal needs. They are checked first, so that it makes nothing that it could not remove.
import { deniedAmong } from '../../kube/client/access.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { type Kind, KINDS, type Permission } from '../../kube/objects/kinds.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { groupBy } from '../../lib/lists.ts';
import { anchorName, type Scope } from './marks.ts';

type Rights = [Kind[], Permission['verb'][]][];

const READ = ['get', 'list', 'watch'] as const;
const ALWAYS: Rights = [
  [
    ['Deployment', 'StatefulSet', 'PersistentVolumeClaim', 'Pod', 'ConfigMap'],
    [...READ, 'create', 'patch', 'delete'],
  ],
  [
    ['Service', 'Secret'],
    [...READ, 'create', 'delete'],
  ],
  [['ReplicaSet'], [...READ, 'delete']],
  [['PersistentVolume'], [...READ, 'patch']],
  [
    ['ResourceQuota', 'Node', 'VolumeAttachment'],
    ['list', 'watch'],
  ],
  [['DaemonSet', 'Job', 'CronJob', 'StorageClass'], ['list']],
];
const FOR_SCRATCH_NAMESPACE: Rights = [
  [['Namespace'], [...READ, 'create', 'patch', 'delete']],
  [['ServiceAccount'], ['list', 'watch']],
];
const FOR_SNAPSHOTS: Rights = [
  [['VolumeSnapshot'], [...READ, 'create', 'delete']],
  [['VolumeSnapshotContent'], [...READ, 'patch', 'delete']],
];

function permissionsOf(rights: Rights, namespace: string): Permission[] {
  return rights.flatMap(([kinds, verbs]) =>
    kinds.flatMap((kind) => verbs.map((verb) => ({ verb, kind, namespace }))),
  );
}

export async function maySnapshot(cluster: Cluster, namespace: string): Promise<boolean> {
  return (await deniedAmong(cluster, permissionsOf(FOR_SNAPSHOTS, namespace))).length === 0;
}

export async function checkPermissions(cluster: Cluster, { id, namespace }: Scope): Promise<Finding[]> {
  const isScratch = namespace === anchorName(id);
  const denied = await deniedAmong(cluster, [
    ...permissionsOf([...ALWAYS, ...(isScratch ? FOR_SCRATCH_NAMESPACE : [])], namespace),
    { verb: 'get', kind: 'Pod', subresource: 'log', namespace },
  ]);
  if (denied.length === 0) return [];
  const byResource = groupBy(denied, ({ kind, subresource }) => [
    [KINDS[kind].plural, subresource].filter(Boolean).join('/'),
  ]);
  const lacking = [...byResource].map(
    ([resource, own]) => `${own.map(({ verb }) => verb).join(', ')} ${resource}`,
  );
  const where = isScratch ? 'a new namespace' : `namespace ${namespace}`;
  const fix = `Ask for the role of rehearse${isScratch ? ', or pass -n with a namespace in which you have it' : ''}.`;
  return [error('permission', '', `For a rehearsal in ${where}, you may not ${lacking.join('; ')}.`, fix)];
}

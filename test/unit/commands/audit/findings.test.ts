import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ZONE } from '../../../lab/driver/classes.ts';
import {
  audit,
  bound,
  claim,
  clusterObject,
  minutesAgo,
  pod,
  statefulSet,
  storageClass,
  volume,
  workload,
} from './objects.ts';

const fast = storageClass('fast', { isDefault: true });
const growing = storageClass('fast', { isDefault: true, allowVolumeExpansion: true });
const manual = storageClass('fast', { provisioner: 'kubernetes.io/no-provisioner' });
const RWX = { accessModes: ['ReadWriteMany'] };
const PUT_BACK = 'kubectl storage rebind pv/pv-data data -n shop';
const TWIN_OF_DISK = {
  'kubectl-storage.io/twin': JSON.stringify({ of: 'disk', description: { spec: {}, annotations: {} } }),
};
const DELETE = { policy: 'Delete' };
const web = (options?) => workload('Deployment', 'web', ['data'], options);
const user = pod('user', ['data']);
const db = (claimOptions?, volumeOptions?, options?) => [
  statefulSet('db', options),
  ...bound('data-db-0', claimOptions, volumeOptions),
];
const used = (megabytes, name = 'data') => {
  const stats = { capacityBytes: 1e9, usedBytes: megabytes * 1e6, availableBytes: 1e9 - megabytes * 1e6 };
  return { stats: { claims: new Map([[`shop/${name}`, stats]]), unread: new Map() } };
};
const FROM_TEN = { ordinals: { start: 10 } };
const annotated = (annotations) => ({ metadata: { annotations } });
const ownedBy = (kind, name) => ({ metadata: { ownerReferences: [{ kind, name, controller: true }] } });
const HELM = { 'meta.helm.sh/release-name': 'shop' };
const KEEP = { 'helm.sh/resource-policy': 'keep' };
const ARGO = { 'argocd.argoproj.io/tracking-id': 'shop:/PersistentVolumeClaim:shop/data' };
const pinned = (node) => ({
  nodeAffinity: {
    required: {
      nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }],
    },
  },
});
const folder = (path, more?) => ({ hostPath: { path }, storageClassName: '', ...more });
const sameDisk = (policy) => [
  ...bound('data', {}, { policy }),
  volume('twin', {
    phase: 'Bound',
    holder: 'data',
    csi: { driver: 'disk', volumeHandle: 'pv-data' },
    claimRef: { namespace: 'other', name: 'data', uid: 'uid-other' },
  }),
];
const attachment = (name, { metadata, ...status }, pv = 'pv-data') =>
  clusterObject('VolumeAttachment', name, {
    metadata,
    status,
    spec: { attacher: 'disk', nodeName: 'one', source: { persistentVolumeName: pv } },
  });
const attached = (amount) =>
  Array.from({ length: amount }, (_, index) => attachment(`a${index}`, { attached: true }, `other-${index}`));
const limited = clusterObject('CSINode', 'one', {
  spec: { drivers: [{ name: 'disk', allocatable: { count: 10 } }] },
});
const nonRoot = (more?) => ({ securityContext: { runAsUser: 999, ...more } });
const operation = (status) => ({
  operations: [
    {
      name: 'journal',
      namespace: 'shop',
      subject: 'deploy/web',
      command: 'migrate',
      status,
      next: ['kubectl storage resume deploy/web -n shop'],
    },
  ],
});
const stamped = annotated({
  'kubectl-storage.io/operations': '[{"journal":"shop/journal","id":"1","command":"migrate","epoch":1}]',
});
const young = { metadata: { creationTimestamp: minutesAgo(5) } };

const MIGRATE = 'kubectl storage migrate deploy/web -n shop';
const RETAIN = 'kubectl storage retain pvc/data -n shop';
const MOVE = 'kubectl storage move pvc/data -n shop --class fast';
const REBIND = 'kubectl storage rebind pv/old data -n shop';
const DESCRIBE = 'kubectl describe pvc/data -n shop';
const NAMESPACE = { 'info namespace-destroys': 'kubectl storage retain --all -n shop' };

/** Each case gives every finding that it has, as severity and id, with the last line of its fix. */
const CASES = {
  sharing: [
    ['a StatefulSet on a retained volume', db(), {}],
    ['RollingUpdate', [web(), bound('data')], { 'warning rollout-deadlock': MIGRATE }],
    [
      'Recreate',
      [web({ strategy: { type: 'Recreate' } }), bound('data')],
      { 'info eviction-overlap': MIGRATE },
    ],
    [
      'no surge',
      [web({ strategy: { rollingUpdate: { maxSurge: '0%' } } }), bound('data')],
      { 'info eviction-overlap': MIGRATE },
    ],
    ['no replicas', [web({ replicas: 0 }), bound('data')], { 'info eviction-overlap': MIGRATE }],
    ['replicas on a shared volume', [web({ replicas: 3 }), bound('data', RWX)], {}],
    [
      'replicas',
      [web({ replicas: 2 }), bound('data')],
      { 'error replicas-share-claim': `${MIGRATE} --other-replicas clone` },
    ],
    [
      'replicas of a StatefulSet',
      [workload('StatefulSet', 'db', ['data'], { replicas: 2 }), bound('data')],
      { 'error replicas-share-claim': 'kubectl scale sts/db -n shop --replicas=1' },
    ],
    [
      'pods on two nodes',
      [
        web(),
        bound('data'),
        ['one', 'two'].map((nodeName) =>
          pod(nodeName, ['data'], { nodeName, owner: { kind: 'Deployment', name: 'web' } }),
        ),
      ],
      { 'error multi-attach': MIGRATE },
    ],
    [
      "an operator's Deployment",
      [web(ownedBy('Grafana', 'main')), bound('data')],
      { 'warning rollout-deadlock': 'kubectl edit grafana/main -n shop' },
    ],
    [
      'a name that a StatefulSet cannot have',
      [workload('Deployment', 'a.b', ['data']), bound('data')],
      { 'warning rollout-deadlock': 'kubectl storage migrate deploy/a.b -n shop --name a-b' },
    ],
    [
      'two workloads',
      [db(), workload('DaemonSet', 'agent', ['data-db-0'])],
      { 'error workloads-share-claim': 'kubectl edit sts/db -n shop' },
    ],
    [
      'a CronJob and its running Job',
      [
        db(),
        workload('CronJob', 'backup', ['data-db-0']),
        workload('Job', 'backup-1', ['data-db-0'], ownedBy('CronJob', 'backup')),
        pod('p', ['data-db-0'], { owner: { kind: 'Job', name: 'backup-1' } }),
      ],
      { 'warning workloads-share-claim': 'kubectl edit cronjob/backup -n shop' },
    ],
    [
      'two pods, and a class that can be shared',
      [fast, user, pod('other', ['data']), bound('data'), volume('x', RWX)],
      { 'error workloads-share-claim': `${MOVE} --access-mode ReadWriteMany` },
    ],
    ['a finished pod', [db(), pod('old', ['data-db-0'], { phase: 'Succeeded' })], {}],
    [
      'a parked Deployment',
      [user, web({ pod: { schedulingGates: [{ name: 'kubectl-storage.io/parked' }] } }), bound('data')],
      {},
    ],
  ],
  deletion: [
    ['the usual StatefulSet', [db({}, DELETE, { replicas: 2 }), bound('data-db-1', {}, DELETE)], NAMESPACE],
    [
      'an owner',
      [user, bound('data', ownedBy('Cluster', 'pg'), DELETE)],
      { 'warning owner-destroys': RETAIN, ...NAMESPACE },
    ],
    ['an owner, and Retain', [user, bound('data', ownedBy('Cluster', 'pg'))], {}],
    ['an ephemeral volume', [user, bound('data', ownedBy('Pod', 'user'), DELETE)], {}],
    [
      'a retention policy',
      db(ownedBy('StatefulSet', 'db'), DELETE, {
        persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
      }),
      { 'warning retention-deletes': 'kubectl storage retain sts/db -n shop', ...NAMESPACE },
    ],
    [
      'a Helm release',
      [user, bound('data', annotated(HELM), DELETE)],
      { 'warning release-destroys': RETAIN, ...NAMESPACE },
    ],
    ['a chart that keeps it', [user, bound('data', annotated({ ...HELM, ...KEEP }), DELETE)], NAMESPACE],
    [
      'a keep that helm uninstall ignores',
      [user, bound('data', annotated({ ...HELM, ...KEEP, 'kubectl-storage.io/original': '{}' }), DELETE)],
      { 'warning release-destroys': RETAIN, ...NAMESPACE },
    ],
    [
      'Argo CD',
      [user, bound('data', annotated(ARGO), DELETE)],
      { 'warning release-destroys': RETAIN, ...NAMESPACE },
    ],
    [
      'Argo CD, told to keep it',
      [
        user,
        bound(
          'data',
          annotated({ ...ARGO, 'argocd.argoproj.io/sync-options': 'Delete=false,Prune=false' }),
          DELETE,
        ),
      ],
      NAMESPACE,
    ],
    [
      'Recycle',
      [user, bound('data', {}, { policy: 'Recycle' })],
      { 'warning recycle': RETAIN, ...NAMESPACE },
    ],
    [
      'a claim that is being deleted',
      [user, bound('data', { metadata: { deletionTimestamp: minutesAgo(1) } }, DELETE)],
      { 'error being-deleted': PUT_BACK, ...NAMESPACE },
    ],
    [
      'the same, with Retain',
      [user, bound('data', { metadata: { deletionTimestamp: minutesAgo(1) } })],
      { 'warning being-deleted': PUT_BACK },
    ],
    [
      'a volume that is being deleted, though no pod runs on it',
      [db({}, { metadata: { deletionTimestamp: minutesAgo(1) } })],
      {
        'warning being-deleted':
          'kubectl storage rebind pv/pv-data-db-0-restored data-db-0 --replace -n shop',
      },
    ],
  ],
  binding: [
    ['a pod waits for a claim that is gone', [user], { 'error claim-missing': 'kubectl get pvc -n shop' }],
    [
      'no such class',
      [fast, claim('data', { storageClassName: 'fsat' })],
      { 'error pending-no-class': 'kubectl get storageclass' },
    ],
    [
      'no default',
      [storageClass('fast'), claim('data', { storageClassName: undefined })],
      {
        'error pending-no-default': `kubectl patch pvc/data -n shop -p '{"spec":{"storageClassName":"fast"}}'`,
      },
    ],
    [
      'two defaults',
      [
        fast,
        storageClass('new', { isDefault: true, age: 1 }),
        claim('data', { storageClassName: undefined }),
      ],
      {
        'error pending-two-defaults': `kubectl patch pvc/data -n shop -p '{"spec":{"storageClassName":"new"}}'`,
        'warning two-defaults':
          'kubectl annotate storageclass/fast storageclass.kubernetes.io/is-default-class-',
      },
    ],
    ['no volume', [manual, claim('data')], { 'error pending-no-volume': 'kubectl get pv' }],
    [
      'a volume of another access mode',
      [manual, claim('data'), volume('x', RWX)],
      { 'error pending-no-volume': 'kubectl get pv' },
    ],
    [
      'a named volume that is missing',
      [fast, claim('data', { volumeName: 'x' })],
      { 'error pending-no-volume': 'kubectl get pv' },
    ],
    [
      'volumes that are too small',
      [manual, claim('data', { size: '5Gi' }), volume('small'), volume('larger', { size: '2Gi' })],
      { 'error pending-too-small': 'kubectl describe pv/larger' },
    ],
    [
      'a named volume that is too small',
      [manual, claim('data', { size: '5Gi', volumeName: 'small' }), volume('small')],
      { 'error pending-too-small': 'kubectl describe pv/small' },
    ],
    [
      'a smaller volume that names the claim in return, and so will bind',
      [
        manual,
        claim('data', { size: '5Gi', volumeName: 'small' }),
        volume('small', { claimRef: { namespace: 'shop', name: 'data' } }),
      ],
      { 'warning pending': DESCRIBE },
    ],
    [
      "another claim's volume",
      [fast, user, bound('data'), claim('second', { volumeName: 'pv-data' })],
      { 'error pending-reserved': 'kubectl describe pv/pv-data' },
    ],
    [
      "another namespace's Released volume",
      [
        manual,
        claim('data'),
        volume('old', { phase: 'Released', claimRef: { namespace: 'bank', name: 'data' } }),
      ],
      { 'error pending-reserved': 'kubectl describe pv/old' },
    ],
    [
      'its own Released volume',
      [manual, claim('data'), volume('old', { phase: 'Released', holder: 'data' })],
      {
        'error pending-reserved': REBIND,
        'info released-volume': REBIND,
      },
    ],
    [
      'waiting for a pod',
      [storageClass('fast', { volumeBindingMode: 'WaitForFirstConsumer' }), claim('data')],
      { 'info pending-no-pod': DESCRIBE },
    ],
    ['waiting for the driver', [fast, claim('data')], { 'warning pending': DESCRIBE }],
    [
      'Lost, with its volume gone',
      [claim('data', { phase: 'Lost', volumeName: 'x' })],
      { 'error claim-lost': DESCRIBE },
    ],
    [
      'Lost to another claim',
      [db(), claim('data', { phase: 'Lost', volumeName: 'pv-data-db-0' })],
      { 'error claim-lost': 'kubectl delete pvc/data -n shop' },
    ],
    [
      'Lost, with its volume free',
      [claim('data', { phase: 'Lost', volumeName: 'old' }), volume('old')],
      { 'error claim-lost': REBIND },
    ],
  ],
  idle: [
    [
      'Released',
      [volume('old', { phase: 'Released', holder: 'data' })],
      { 'info released-volume': 'kubectl storage rebind pv/old data -n shop' },
    ],
    [
      'a twin, which must get no claim',
      [
        volume('old', { phase: 'Released', holder: 'data', metadata: { annotations: TWIN_OF_DISK } }),
        volume('disk'),
      ],
      { 'info twin-left': 'kubectl delete pv/old' },
    ],
    [
      'in-tree',
      [fast, user, bound('data', {}, { csi: undefined, cinder: { volumeID: 'id' } })],
      { 'info in-tree-volume': 'kubectl storage modify --from-class fast --to-csi -n shop' },
    ],
    [
      'still Bound to a claim that was deleted and created again',
      [
        fast,
        user,
        bound(
          'data',
          { metadata: { uid: 'again' } },
          { claimRef: { namespace: 'shop', name: 'data', uid: 'again' } },
        ),
        volume('old', { phase: 'Bound', holder: 'data' }),
      ],
      { 'warning claim-recreated': 'kubectl storage rebind pv/old data --replace -n shop' },
    ],
    [
      'Released, with Delete',
      [volume('old', { phase: 'Failed', holder: 'data', ...DELETE })],
      { 'warning reclaim-pending': 'kubectl storage retain pv/old' },
    ],
    ['unused', bound('data'), { 'info unused-claim': 'kubectl delete pvc/data -n shop' }],
    ['unused, with Delete', bound('data', {}, DELETE), { 'info unused-claim': RETAIN, ...NAMESPACE }],
    [
      'a scaled-down replica',
      [db(), bound('data-db-1')],
      { 'info unused-claim': 'kubectl delete pvc/data-db-1 -n shop' },
    ],
    [
      'a replica below the first ordinal',
      [db({}, {}, FROM_TEN), bound('data-db-10')],
      { 'info unused-claim': 'kubectl delete pvc/data-db-0 -n shop' },
    ],
    [
      'a claim left by an upgrade, where ordinals start at 10',
      [statefulSet('db', FROM_TEN), bound('data-db-10', young), bound('db-data')],
      { 'warning upgrade-came-first': 'kubectl storage rename pvc/db-data data-db-10 --replace -n shop' },
    ],
    ['a StatefulSet at 0', db({}, {}, { replicas: 0 }), {}],
    [
      'a claim left by an upgrade',
      [db(young), bound('db-data')],
      { 'warning upgrade-came-first': 'kubectl storage rename pvc/db-data data-db-0 --replace -n shop' },
    ],
    [
      'a volume left by an upgrade',
      [db(young), volume('old', { phase: 'Released', holder: 'db' })],
      { 'warning upgrade-came-first': 'kubectl storage rebind pv/old data-db-0 --replace -n shop' },
    ],
    [
      'a claim left by a renamed StatefulSet',
      [db(young), bound('data-shop-db-0')],
      { 'warning upgrade-came-first': 'kubectl storage migrate sts/shop-db --name db --replace -n shop' },
    ],
    [
      'a claim left by a renamed template',
      [db(young), bound('pg-files-db-2')],
      {
        'warning upgrade-came-first':
          'kubectl storage migrate sts/db --template pg-files=data --replace -n shop',
      },
    ],
    [
      'a claim with the same labels, where both were renamed',
      [
        db({ metadata: { ...young.metadata, labels: { app: 'pg' } } }),
        bound('files-postgres-0', { metadata: { labels: { app: 'pg' } } }),
      ],
      {
        'warning upgrade-came-first':
          'kubectl storage migrate sts/postgres --name db --template files=data --replace -n shop',
      },
    ],
    [
      'a claim of another application of the same release',
      [
        db({ metadata: { ...young.metadata, labels: { release: 'shop', app: 'pg' } } }),
        bound('data-redis-0', { metadata: { labels: { release: 'shop', app: 'redis' } } }),
      ],
      { 'info unused-claim': 'kubectl delete pvc/data-redis-0 -n shop' },
    ],
    [
      'a claim younger than the StatefulSet',
      [db(), bound('db-copy', young)],
      { 'info unused-claim': 'kubectl delete pvc/db-copy -n shop' },
    ],
  ],
  sizes: [
    ['a volume that was rounded up', [fast, user, bound('data', { size: '100Mi' })], {}],
    [
      'a much larger volume',
      [fast, user, bound('data', {}, { size: '20Gi' })],
      { 'info claim-smaller': `${MOVE} --size 1Gi` },
    ],
    [
      'the same, of a class that grows',
      [growing, user, bound('data', {}, { size: '20Gi' })],
      {
        'info claim-smaller': `kubectl patch pvc/data -n shop -p '{"spec":{"resources":{"requests":{"storage":"20Gi"}}}}'`,
      },
    ],
    [
      'a resize under way',
      [growing, user, bound('data', { size: '2Gi' })],
      { 'warning resize-in-progress': 'kubectl storage resize pvc/data -n shop --size 2Gi' },
    ],
    [
      'a resize that waits for a mount',
      [
        growing,
        bound('data', {
          size: '2Gi',
          status: {
            capacity: { storage: '1Gi' },
            conditions: [{ type: 'FileSystemResizePending', status: 'True' }],
          },
        }),
      ],
      {
        'warning resize-in-progress':
          'Its disk has grown. Start a pod that mounts it, and its file system grows too.',
        'info unused-claim': 'kubectl delete pvc/data -n shop',
      },
    ],
    [
      'a claim grown past its template',
      [growing, db({ size: '5Gi' }, { size: '5Gi' })],
      { 'info template-smaller': 'kubectl storage resize sts/db -n shop --template data --size 5Gi' },
    ],
  ],
  'host paths': [
    ['on any node', [fast, user, bound('data', {}, folder('/srv'))], { 'warning host-path': MOVE }],
    [
      'on one node',
      [fast, user, bound('data', {}, folder('/srv', pinned('one')))],
      { 'info host-path': MOVE },
    ],
    [
      'with only a class of such folders',
      [fast, user, bound('data', {}, folder('/srv', { storageClassName: 'fast' }))],
      { 'warning host-path': 'kubectl describe pv/pv-data' },
    ],
    [
      'relative',
      [fast, user, bound('data', {}, folder('srv'))],
      { 'warning host-path': MOVE, 'warning host-path-relative': MOVE },
    ],
    [
      'one folder, spelled two ways',
      [fast, user, bound('data', {}, folder('/srv/a')), volume('x', folder('/srv//b/../a/'))],
      { 'error host-path-shared': MOVE, 'warning host-path': MOVE },
    ],
    [
      'one path on two nodes',
      [
        fast,
        user,
        bound('data', {}, folder('/srv', pinned('one'))),
        volume('x', folder('/srv', pinned('two'))),
      ],
      { 'info host-path': MOVE },
    ],
  ],
  'one disk under two claims': [
    ['retained', [user, sameDisk('Retain')], { 'info storage-shared': '' }],
    [
      'that either would delete',
      [user, sameDisk('Delete')],
      {
        'info namespace-destroys': 'kubectl storage retain --all -n shop',
        'warning storage-shared': 'kubectl storage retain pvc/data -n shop',
      },
    ],
  ],
  attachments: [
    ['room on the node', [user, bound('data'), limited, attached(7)], {}],
    [
      'a node near its limit',
      [user, bound('data'), limited, attached(8)],
      { 'warning attach-limit': 'kubectl get pods -A --field-selector spec.nodeName=one' },
    ],
    ['a full node that the namespace does not use', [limited, attached(10)], {}],
    [
      'an attach just begun',
      [user, bound('data'), attachment('a', { metadata: { creationTimestamp: minutesAgo(1) } })],
      {},
    ],
    [
      'a slow attach',
      [user, bound('data'), attachment('a', {})],
      { 'error attachment-stuck': 'kubectl describe volumeattachment/a' },
    ],
    [
      'a failed detach',
      [
        user,
        bound('data'),
        attachment('a', {
          attached: true,
          detachError: { message: 'busy' },
          metadata: { deletionTimestamp: minutesAgo(0) },
        }),
      ],
      { 'error attachment-stuck': 'kubectl describe volumeattachment/a' },
    ],
    [
      'a pod that waits for a node that is gone',
      [pod('p', ['data'], { nodeName: undefined }), bound('data', {}, pinned('gone'))],
      { 'error node-unavailable': 'kubectl get nodes' },
    ],
    ...[
      ['zone', 'b', 'kubectl storage move pvc/data -n shop --zone b'],
      ['node', 'a', 'kubectl storage move pvc/data -n shop --node there'],
    ].map(([place, zone, command]) => [
      `a pod that must run in another ${place} than its volume`,
      [
        pod('p', ['data'], { nodeName: undefined, nodeSelector: { wanted: 'yes' } }),
        bound(
          'data',
          {},
          {
            nodeAffinity: {
              required: {
                nodeSelectorTerms: [
                  { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['here'] }] },
                ],
              },
            },
          },
        ),
        ...[
          ['here', { [ZONE]: 'a' }],
          ['there', { [ZONE]: zone, wanted: 'yes' }],
        ].map(([name, labels]) => ({
          kind: 'Node',
          metadata: { name, labels },
          spec: {},
          status: { conditions: [{ type: 'Ready', status: 'True' }] },
        })),
      ],
      { 'error volume-elsewhere': command },
    ]),
  ],
  'file ownership': [
    [
      'non-root',
      db({}, {}, { pod: nonRoot() }),
      {
        'warning no-fs-group': `kubectl patch sts/db -n shop -p '{"spec":{"template":{"spec":{"securityContext":{"fsGroup":999,"fsGroupChangePolicy":"OnRootMismatch"}}}}}'`,
      },
    ],
    [
      'non-root, and Ready',
      [pod('p', ['data'], { ...nonRoot(), ready: true }), bound('data')],
      { 'info no-fs-group': 'kubectl get pod/p -n shop -o yaml' },
    ],
    [
      'non-root on NFS',
      db({}, { nfs: { server: 'nas', path: '/db' } }, { pod: nonRoot() }),
      { 'warning no-fs-group': 'kubectl edit sts/db -n shop' },
    ],
    [
      'non-root, where ordinals start at 10',
      [
        statefulSet('db', { ...FROM_TEN, pod: nonRoot() }),
        bound('data-db-10', {}, { nfs: { server: 'nas', path: '/db' } }),
      ],
      { 'warning no-fs-group': 'kubectl edit sts/db -n shop' },
    ],
    ['fsGroup', db({}, {}, { pod: nonRoot({ fsGroup: 0 }) }), {}],
    [
      'fsGroup from admission',
      [
        db({}, {}, { pod: nonRoot() }),
        pod('db-0', ['data-db-0'], {
          ...nonRoot({ fsGroup: 5 }),
          owner: { kind: 'StatefulSet', name: 'db' },
        }),
      ],
      {},
    ],
    ['a supplemental group', db({}, {}, { pod: nonRoot({ supplementalGroups: [5] }) }), {}],
    [
      "the volume's own group",
      db({}, annotated({ 'pv.beta.kubernetes.io/gid': '5' }), { pod: nonRoot() }),
      {},
    ],
    [
      'an init container as root',
      db(
        {},
        {},
        {
          pod: {
            ...nonRoot(),
            initContainers: [{ securityContext: { runAsUser: 0 }, volumeMounts: [{ name: 'data' }] }],
          },
        },
      ),
      {},
    ],
    [
      'a read-only mount',
      db(
        {},
        {},
        { pod: { ...nonRoot(), containers: [{ volumeMounts: [{ name: 'data', readOnly: true }] }] } },
      ),
      {},
    ],
  ],
  operations: [
    [
      'stopped, which explains its Lost claim',
      [claim('data', { phase: 'Lost', ...stamped })],
      { 'error operation-unfinished': 'kubectl storage resume deploy/web -n shop' },
      operation('stopped'),
    ],
    [
      'completed, which does not',
      [claim('data', { phase: 'Lost', ...stamped })],
      { 'error claim-lost': DESCRIBE },
      operation('completed'),
    ],
    [
      'running',
      [],
      { 'info operation-running': 'kubectl storage status deploy/web -n shop' },
      operation('running'),
    ],
    [
      'parked',
      [],
      { 'info operation-parked': 'kubectl storage resume deploy/web -n shop' },
      operation('parked'),
    ],
    [
      'unreadable',
      [],
      { 'error operation-unreadable': 'kubectl get configmap journal -n shop -o yaml' },
      operation('unreadable'),
    ],
  ],
  fullness: [
    ['just under the limit', [growing, bound('data'), user], {}, used(890)],
    [
      'nearly full',
      [growing, bound('data'), user],
      { 'warning nearly-full': 'kubectl storage resize pvc/data -n shop --size 2Gi' },
      used(900),
    ],
    [
      "a replica's claim grows with its template",
      [growing, db()],
      { 'warning nearly-full': 'kubectl storage resize sts/db -n shop --template data --size 2Gi' },
      used(990, 'data-db-0'),
    ],
    [
      'a class that cannot grow',
      [fast, bound('data'), user],
      { 'warning nearly-full': 'kubectl storage move pvc/data -n shop --size 2Gi' },
      used(950),
    ],
    [
      'a kubelet that does not answer',
      [fast, bound('data'), user],
      { 'info usage-unknown': 'kubectl get nodes one' },
      { stats: { claims: new Map(), unread: new Map([['one', 'no-answer']]) } },
    ],
  ],
  rights: [
    [
      'no claim is called unused if pods cannot be read',
      bound('data'),
      { 'warning checks-incomplete': 'kubectl auth can-i --list -n shop' },
      { unreadable: ['Pod'] },
    ],
    [
      'no class is called missing if classes cannot be read',
      [claim('data')],
      { 'warning pending': DESCRIBE, 'warning checks-incomplete': 'kubectl auth can-i --list -n shop' },
      { unreadable: ['StorageClass'] },
    ],
  ],
};

describe.each(Object.entries(CASES))('%s', (_, cases) => {
  test.for(cases)('%s', ([, objects, expected, options]) => {
    const found = audit(objects, options).findings.map(({ severity, id, fix }) => [
      `${severity} ${id}`,
      fix.split('\n').at(-1),
    ]);
    expect(found.sort()).toEqual(Object.entries(expected).sort());
  });
});

test('docs/reference/audit-findings.md lists just the findings that these cases have', () => {
  const page = readFileSync(new URL('../../../../docs/reference/audit-findings.md', import.meta.url), 'utf8');
  const listed = [...page.matchAll(/^\| `([a-z-]+)` +\| ([a-z, ]+?) +\|/gm)].flatMap(([, id, severities]) =>
    severities.split(', ').map((severity) => `${severity} ${id}`),
  );
  const found = Object.values(CASES).flatMap((cases) =>
    cases.flatMap(([, , expected]) => Object.keys(expected)),
  );
  // outcomes.test.ts has the cases for the first two; the third is a note of df.
  const outcomes = ['error data-idle', 'error old-workload-back', 'info shared-file-system'];
  expect(listed.sort()).toEqual([...new Set([...found, ...outcomes])].sort());
});

test('the most serious come first', () => {
  const { findings } = audit([web(), bound('data', {}, DELETE), claim('lost', { phase: 'Lost' })]);
  expect(findings.map(({ severity, namespace }) => `${severity} ${namespace}`)).toEqual([
    'error shop',
    'warning shop',
    'info shop',
  ]);
});

test('idle storage is added up', () => {
  const released = ['a', 'b'].map((name) => volume(name, { phase: 'Released', holder: name, size: '3Gi' }));
  expect(audit([db(), released, bound('spare')]).idle).toEqual({
    releasedVolumes: { count: 2, bytes: 6 * 2 ** 30 },
    unusedClaims: { count: 1, bytes: 2 ** 30 },
  });
});

test('a volume whose namespace is gone gets it back first', () => {
  const orphan = volume('old', { phase: 'Released', claimRef: { namespace: 'gone', name: 'data' } });
  expect(audit([orphan], { namespace: '' }).findings).toMatchObject([
    { namespace: 'gone', fix: 'kubectl create namespace gone\nkubectl storage rebind pv/old data -n gone' },
  ]);
});

test("a workload does not use another namespace's claim of the same name", () => {
  const { volumes } = audit([web({ metadata: { namespace: 'bank' } }), bound('data')], {
    namespace: '',
  });
  expect(volumes).toMatchObject([{ claim: 'data', workloads: [] }]);
});

// rename, rebind, retain and cleanup, and the checks that all operations share.
import { readdirSync } from 'node:fs';
import { expect } from 'vitest';
import { installKind } from '../../../lab/api/custom-kinds.ts';
import { POD } from '../../harness/index.ts';
import { claim, inPhase, scale } from '../../support/by-hand.ts';
import { PV, PVC } from '../../support/expectations.ts';
import {
  andThen,
  app,
  appWith,
  asUser,
  bindRole,
  DELETES_CLAIMS,
  deploymentIsReady,
  idle,
  killed,
  noPods,
  pending,
  reader,
  release,
  released,
  replicas,
  run,
  seeded,
} from '../scenes.ts';

const RENAME = 'rename pvc/data new --dry-run';
const RENAME_USED = 'rename pvc/app-data new --dry-run';
const EVERYTHING = ['get', 'list', 'watch', 'create', 'patch', 'update', 'delete'];

const anotherClaim = (spec) => async (lab) => {
  await lab.api.create(claim('new', spec));
  return seeded(lab, 'new');
};

/** The volume that was displaced from `new`, with the only copy of its data. */
const displaced = andThen(idle(), async (lab) => {
  const { volume } = await anotherClaim()(lab);
  await run(lab, 'rename pvc/data new --replace');
  await lab.api.until(PV, volume, inPhase('Released'));
  lab.expectDestroyed(volume);
});

const RENAMES = [
  {
    id: 'namespace-missing',
    when: 'the claim is to go to a new namespace',
    setUp: andThen(idle(), (lab) => lab.uniqueName('ns')),
    command: ({ more }) => `rename pvc/data data --to-namespace ${more} --dry-run=server`,
  },
  {
    id: 'name-taken',
    when: 'the new name has a claim',
    setUp: andThen(idle(), anotherClaim()),
    command: RENAME,
    kind: 'replaces',
    dataIn: 'new',
  },
  {
    id: 'volume-smaller',
    when: 'the claim that is replaced is larger',
    setUp: andThen(idle(), anotherClaim({ resources: { requests: { storage: '2Gi' } } })),
    command: 'rename pvc/data new --replace --yes',
    kind: 'acts',
    after: async (lab, { volume }) =>
      expect((await lab.api.get(PV, volume)).spec.capacity.storage).toBe('2Gi'),
    dataIn: 'new',
  },
  {
    id: 'backup-names-claim',
    when: 'VolSync backs the claim up',
    setUp: andThen(idle(), async (lab) => {
      await installKind(lab.api, 'ReplicationSource');
      await lab.api.create({
        kind: 'ReplicationSource',
        metadata: { name: 'backup' },
        spec: { sourcePVC: 'data' },
      });
    }),
    command: RENAME,
  },
  {
    id: 'claim-of-template',
    when: 'a StatefulSet that deletes its claims runs on it',
    setUp: replicas(1, { persistentVolumeClaimRetentionPolicy: DELETES_CLAIMS }),
    command: 'rename pvc/data-app-0 new --dry-run',
    severity: 'error',
    after: noPods,
  },
  {
    id: 'rollout-paused',
    when: 'the claim is renamed',
    setUp: andThen(app(), (lab) => lab.kubectl('rollout pause deploy/app')),
    command: RENAME_USED,
  },
  {
    id: 'claim-in-use',
    when: 'its workload cannot follow it to another namespace',
    setUp: andThen(app(), (lab) => lab.anotherNamespace()),
    command: ({ more }) => `${RENAME_USED} --to-namespace ${more}`,
    after: noPods,
  },
];

const REBINDS = [
  {
    id: 'needs-other-claims',
    when: 'the Deployment has lost two claims',
    setUp: andThen(app({ claims: ['data', 'wal'], replicas: 0 }), async (lab, { claims, volumes }) => {
      await Promise.all(claims.map((name, index) => release(lab, { claim: name, volume: volumes[index] })));
      await scale(lab, 'Deployment', 1);
    }),
    command: ({ volume }) => `rebind pv/${volume} app-data --dry-run`,
    kind: 'shows',
    output: ({ volumes }) => `rebind pv/${volumes[1]} app-wal`,
    dataIn: null,
  },
  {
    id: 'volume-bound',
    when: 'the volume has a claim',
    setUp: idle(),
    command: ({ volume }) => `rebind pv/${volume} new --dry-run`,
    kind: 'replaces',
    dataIn: 'new',
    isSampled: true,
  },
  {
    id: 'being-deleted',
    when: 'the volume of a claim in use is deleted',
    setUp: andThen(app(), (lab, { volume }) => lab.api.remove(PV, volume)),
    command: RENAME_USED,
    // The lab finds a claim's data by the name of its volume, and the new volume has the disk of the old name.
    dataIn: null,
    async after(lab, { volume }) {
      const { spec } = await lab.api.get(PV, (await lab.api.get(PVC, 'app-data')).spec.volumeName);
      expect(spec.csi.volumeHandle).toBe(volume.replace('pvc-', 'disk-'));
      expect(readdirSync(lab.disk(volume))).toContain('seed.txt');
    },
  },
  {
    id: 'policy-would-destroy',
    when: 'the volume is Released',
    setUp: released,
    command: ({ volume }) => `retain pv/${volume} --policy Delete --dry-run`,
    fill: { CLAIM: 'data' },
  },
];

const CLEANUPS = [
  {
    id: 'only-copy',
    when: 'a rename has displaced a volume',
    setUp: displaced,
    command: 'cleanup --dry-run',
    // The JSON of cleanup has this finding as an entry of `kept`.
    findingsIn: ({ kept }) => kept.map(({ next }) => ({ id: 'only-copy', fix: next.join('\n') })),
    dataIn: 'new',
  },
  {
    id: 'disk-stays',
    when: 'the retired volume was made by hand',
    setUp: andThen(app({ static: 'local' }), async (lab, { volume }) => {
      await run(lab, 'move pvc/app-data --class standard');
      lab.expectCopy((await lab.api.get(PVC, 'app-data')).spec.volumeName);
      await lab.api.until(PV, volume, inPhase('Released'));
    }),
    command: ({ volume }) => `cleanup pv/${volume} --dry-run`,
    kind: 'shows',
    output: /Path: /,
  },
];

const SHARED_CHECKS = [
  {
    id: 'rollout-stuck',
    when: 'the latest template crashes',
    setUp: andThen(
      appWith((spec) => (spec.strategy = { type: 'RollingUpdate' }), { class: 'files' }),
      async (lab, { volume }) => {
        lab.expectSharedWriters(volume);
        const template = { metadata: { annotations: { [POD.crashLoops]: 'true' } } };
        await lab.api.patch('Deployment', 'app', { spec: { template } });
        await lab.api.untilAll('Pod', (pods) =>
          pods.some(({ status }) => status.containerStatuses?.[0]?.restartCount > 0),
        );
      },
    ),
    command: RENAME_USED,
  },
  {
    id: 'pods-could-scatter',
    when: 'two replicas share a node by luck',
    setUp: async (lab) => lab.deployApp({ replicas: 2, node: await lab.privateNode() }),
    command: RENAME_USED,
  },
  {
    id: 'not-found',
    when: 'no claim has a like name',
    setUp: idle(),
    command: 'rename pvc/something-else new --dry-run',
    kind: 'shows',
    output: / data +Bound/,
  },
  {
    id: 'claim-not-bound',
    when: 'the claim is Pending',
    setUp: pending({ storageClassName: 'late' }),
    command: RENAME,
    kind: 'shows',
    output: /Status: +Pending/,
  },
  {
    id: 'claim-in-use',
    when: 'a bare pod has the claim',
    setUp: andThen(idle(), reader),
    command: RENAME,
    isSampled: true,
  },
  {
    id: 'claim-is-source',
    when: 'a clone is being made',
    setUp: andThen(idle(), async (lab) => {
      const setFinalizers = (finalizers) => lab.api.patch(PVC, 'data', { metadata: { finalizers } });
      await setFinalizers([
        'kubernetes.io/pvc-protection',
        'provisioner.storage.kubernetes.io/cloning-protection',
      ]);
      lab.defer(() => setFinalizers(['kubernetes.io/pvc-protection']));
    }),
    command: RENAME,
    kind: 'shows',
    output: /^data /m,
  },
  {
    id: 'no-grace-period',
    when: 'the volume is never attached',
    setUp: appWith((spec) => (spec.template.spec.terminationGracePeriodSeconds = 0), { class: 'files' }),
    command: RENAME_USED,
    async after(lab, { volume }) {
      // A pod with no grace period is replaced while it still writes.
      lab.expectSharedWriters(volume);
      await deploymentIsReady(lab);
    },
  },
  {
    id: 'node-unavailable',
    when: 'the node of a local volume is cordoned',
    async setUp(lab) {
      const node = await lab.privateNode();
      const scene = await lab.deployApp({ node, static: 'local' });
      await lab.kubectl(`cordon ${node.name}`);
      return scene;
    },
    command: RENAME_USED,
  },
  {
    id: 'limit-range',
    when: 'the new claim would be too large',
    setUp: andThen(idle(), (lab) =>
      lab.api.create({
        kind: 'LimitRange',
        metadata: { name: 'sizes' },
        spec: { limits: [{ type: PVC, max: { storage: '500Mi' } }] },
      }),
    ),
    command: 'rename pvc/data new --dry-run=client',
    editor: 's/500Mi/5Gi/',
  },
  {
    id: 'cannot-pause',
    when: 'KEDA pins the replicas',
    setUp: andThen(app(), async (lab) => {
      await installKind(lab.api, 'ScaledObject');
      const metadata = { name: 'app', annotations: { 'autoscaling.keda.sh/paused-replicas': '1' } };
      await lab.api.create({
        kind: 'ScaledObject',
        metadata,
        spec: { scaleTargetRef: { name: 'app' }, maxReplicaCount: 1 },
      });
    }),
    command: RENAME_USED,
  },
  {
    id: 'permission',
    when: 'the user may not delete claims',
    setUp: asUser(idle(), {
      clusterRules: [
        { apiGroups: ['*'], resources: ['*'], verbs: EVERYTHING.slice(0, -1) },
        { apiGroups: [''], resources: ['configmaps', 'secrets', 'pods'], verbs: ['delete'] },
      ],
    }),
    command: RENAME,
    after: (lab, scene) => bindRole(lab, scene, 'Role', 'storage-persistentvolumeclaims'),
  },
  {
    id: 'operation-unfinished',
    when: 'a killed rename has other options',
    setUp: andThen(idle(), killed('rename pvc/data other', 'swap')),
    command: RENAME,
    pick: / rollback /,
    after: (lab) => lab.api.untilGone(PVC, 'other'),
  },
];

export const CLAIMS = [...RENAMES, ...REBINDS, ...CLEANUPS, ...SHARED_CHECKS];

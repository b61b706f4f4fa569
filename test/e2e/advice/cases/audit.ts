import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ZONE } from '../../../lab/driver/classes.ts';
import { installWiki } from '../../owners/helm-release.ts';
import { claim, inPhase, pod, setPolicy, stopApp } from '../../support/by-hand.ts';
import { policyOf, PV, PVC } from '../../support/expectations.ts';
import { appInZoneA } from '../../support/moving.ts';
import { expectToolsGone } from '../../support/snapshot-moves.ts';
import { runUntil, entering } from '../../support/pausing.ts';
import { spareVolume } from '../../support/spare-volume.ts';
import { renamedByHand } from '../../support/statefulsets.ts';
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
  pending,
  podsAre,
  release,
  released,
  replicas,
  run,
  seeded,
} from '../scenes.ts';

const CORE_READER = {
  rules: [{ apiGroups: ['', 'apps', 'batch'], resources: ['*'], verbs: ['get', 'list'] }],
};
const fillUp = (lab, { volume }) =>
  writeFileSync(join(lab.disk(volume), 'large'), randomBytes(9.5 * 2 ** 20));
const askFor = (name, storage) => (lab) =>
  lab.api.patch(PVC, name, { spec: { resources: { requests: { storage } } } });
const hasGrown = (name, size) => (lab) =>
  lab.api.until(PVC, name, ({ status }) => status.capacity.storage === size && !status.conditions?.length);
const oversized = (lab, { volume }) => lab.api.patch(PV, volume, { spec: { capacity: { storage: '20Gi' } } });
const moved = andThen(idle(), async (lab, { volume }) => {
  await run(lab, 'move pvc/data --class fixed');
  lab.expectCopy((await lab.api.get(PVC, 'data')).spec.volumeName);
  await lab.api.until(PV, volume, inPhase('Released'));
});

const DELETION = [
  { id: 'namespace-destroys', when: 'a volume has the policy Delete', setUp: idle(), isSampled: true },
  {
    id: 'owner-destroys',
    when: 'a ConfigMap owns the claim',
    async setUp(lab) {
      const { uid } = (await lab.api.create({ kind: 'ConfigMap', metadata: { name: 'owner' } })).metadata;
      return idle(
        {},
        { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid }] },
      )(lab);
    },
  },
  {
    id: 'retention-deletes',
    when: 'a StatefulSet deletes its claims',
    setUp: replicas(1, { persistentVolumeClaimRetentionPolicy: DELETES_CLAIMS }),
  },
  {
    id: 'release-destroys',
    when: 'Helm owns the claim',
    setUp: async (lab) => installWiki(lab).then(() => seeded(lab, 'wiki')),
  },
  {
    id: 'recycle',
    when: 'a volume has the policy Recycle',
    setUp: andThen(app({ static: 'nfs', replicas: 0 }), (lab, { volume }) =>
      setPolicy(lab, volume, 'Recycle'),
    ),
  },
  {
    id: 'being-deleted',
    when: 'a claim in use is deleted',
    setUp: andThen(app(), (lab) => lab.api.remove(PVC, 'app-data')),
  },
  {
    id: 'being-deleted',
    when: 'two claims of one pod are deleted',
    setUp: andThen(app({ claims: ['data', 'wal'] }), (lab) => lab.kubectl('delete pvc --all --wait=false')),
    after: (lab, scene) => deploymentIsReady(lab).then(() => scene.expectData('app-wal', 1)),
  },
];

const SHARING = [
  {
    id: 'eviction-overlap',
    when: 'a Deployment has a claim for one node',
    setUp: app(),
    dataIn: 'data-app-0',
  },
  {
    id: 'rollout-deadlock',
    when: 'its strategy is RollingUpdate',
    setUp: appWith((spec) => (spec.strategy = { type: 'RollingUpdate' })),
    dataIn: 'data-app-0',
  },
  {
    id: 'multi-attach',
    when: 'a rollout hangs on another node',
    setUp: andThen(
      appWith((spec) => {
        spec.strategy = { type: 'RollingUpdate' };
        spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': 'node-1' };
      }),
      async (lab) => {
        const spec = { nodeSelector: { 'kubernetes.io/hostname': 'node-2' } };
        await lab.api.patch('Deployment', 'app', { spec: { template: { spec } } });
        await lab.api.untilAll('Pod', (pods) => pods.some((one) => one.spec.nodeName === 'node-2'));
      },
    ),
    dataIn: 'data-app-0',
  },
  {
    id: 'replicas-share-claim',
    when: 'two replicas write side by side',
    setUp: appWith((spec) => (spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': 'node-1' }), {
      replicas: 2,
    }),
    // The clone has the lines of both writers too.
    after: (lab) => lab.ledger().forEach(({ volume }) => lab.expectSharedWriters(volume)),
    dataIn: 'data-app-0',
  },
  {
    id: 'workloads-share-claim',
    when: 'no class is known to share a volume',
    // Which class is suggested depends on the volumes of other tests, so this user sees none.
    setUp: asUser(
      andThen(app(), async (lab, { deployment: { spec } }) => {
        const labels = { app: 'other' };
        const template = {
          metadata: { labels },
          spec: { ...spec.template.spec, nodeSelector: { no: 'node' } },
        };
        await lab.api.create({
          kind: 'Deployment',
          metadata: { name: 'other' },
          spec: { selector: { matchLabels: labels }, template },
        });
      }),
      CORE_READER,
    ),
    editor: 's/persistentVolumeClaim:/emptyDir: {}/; /claimName:/d',
    after: (lab) => lab.kubectl('delete replicaset -l app=other --cascade=foreground'),
  },
  {
    id: 'no-fs-group',
    when: 'the pod is not root',
    setUp: appWith((spec) => (spec.template.spec.securityContext = { runAsUser: 999 })),
    after: deploymentIsReady,
  },
  {
    id: 'no-fs-group',
    when: 'the restart would let two deleted claims go',
    setUp: andThen(
      appWith((spec) => (spec.template.spec.securityContext = { runAsUser: 999 }), {
        claims: ['data', 'wal'],
      }),
      (lab) => lab.kubectl('delete pvc --all --wait=false'),
    ),
    async after(lab, { volumes }) {
      for (const volume of volumes) expect(await policyOf(lab, volume)).toBe('Retain');
    },
    dataIn: null,
  },
  {
    id: 'host-path-relative',
    when: 'the path has no leading slash',
    setUp: app({
      static: 'hostPath',
      edit: ({ volumes: [{ spec }] }) => (spec.hostPath.path = spec.hostPath.path.slice(1)),
    }),
    // The retired volume keeps its path, and so the finding, until it is deleted.
    kind: 'acts',
    after: async (lab) => expect((await lab.api.get(PVC, 'app-data')).spec.storageClassName).toBe('standard'),
  },
  {
    id: 'host-path-shared',
    when: 'two volumes are one folder',
    setUp: andThen(
      app({
        static: 'hostPath',
        claims: ['data', 'wal'],
        edit: ({ volumes: [one, other] }) => (other.spec.hostPath = one.spec.hostPath),
      }),
      (lab, { volumes }) => {
        // The pod writes its log through both mounts.
        for (const volume of volumes) lab.excuse(volume, 'broken-log');
      },
    ),
    kind: 'shows',
    output: /Type: +HostPath/,
  },
  {
    id: 'attachment-stuck',
    when: 'the driver cannot detach the volume',
    setUp: andThen(app(), async (lab, { volume }) => {
      await lab.holdDetach(volume);
      await stopApp(lab);
      const { metadata } = await lab.api.untilAll('VolumeAttachment', (all) =>
        all.find(
          ({ spec, metadata }) => spec.source.persistentVolumeName === volume && metadata.deletionTimestamp,
        ),
      );
      await lab.api.patch('VolumeAttachment', `${metadata.name}/status`, {
        status: { detachError: { message: 'The disk is busy' } },
      });
    }),
    kind: 'shows',
    output: 'The disk is busy',
  },
  { id: 'host-path', when: 'the volume is a folder of a node', setUp: app({ static: 'hostPath' }) },
];

const SIZES = [
  { id: 'nearly-full', when: 'its class can grow it', setUp: andThen(app({ size: '10Mi' }), fillUp) },
  {
    id: 'nearly-full',
    when: 'its class cannot grow it',
    setUp: andThen(app({ size: '10Mi', class: 'fixed' }), fillUp),
  },
  {
    id: 'nearly-full',
    when: 'it is moved by snapshot',
    setUp: andThen(app({ size: '10Mi', class: 'fixed' }), fillUp),
    pick: /--method snapshot/,
    after: (lab) => expectToolsGone(lab),
  },
  { id: 'claim-smaller', when: 'its class can grow it', setUp: andThen(idle(), oversized) },
  {
    id: 'claim-smaller',
    when: 'its class cannot grow it',
    setUp: andThen(idle({ storageClassName: 'fixed' }), oversized),
  },
  {
    id: 'resize-in-progress',
    when: 'the driver will not grow the claim of a rename',
    setUp: andThen(idle({ storageClassName: 'grows-attached' }), async (lab) => {
      await askFor('data', '2Gi')(lab);
      await lab.api.until(PVC, 'data', ({ status }) =>
        status.conditions?.some(({ type }) => type === 'ControllerResizeError'),
      );
    }),
    command: 'rename pvc/data new --dry-run',
    kind: 'shows',
    output: 'can grow only while attached',
  },
  {
    id: 'template-smaller',
    when: 'a claim was grown by hand',
    setUp: andThen(replicas(1), (lab) =>
      askFor('data-app-0', '2Gi')(lab).then(() => hasGrown('data-app-0', '2Gi')(lab)),
    ),
  },
];

const BINDING = [
  {
    id: 'claim-missing',
    when: 'its volume is retained',
    setUp: andThen(released, (lab) => {
      const labels = { app: 'app' };
      const template = { metadata: { labels }, spec: pod('', 'data').spec };
      return lab.api.create({
        kind: 'Deployment',
        metadata: { name: 'app' },
        spec: { selector: { matchLabels: labels }, template },
      });
    }),
    after: deploymentIsReady,
  },
  {
    id: 'claim-missing',
    when: 'it has no volume',
    setUp: andThen(idle(), (lab) => lab.api.create(pod('app', 'typo'))),
    kind: 'shows',
    output: /^data /m,
  },
  {
    id: 'claim-lost',
    when: 'its volume went to another claim',
    setUp: andThen(idle(), async (lab, { volume }) => {
      const annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
      await lab.api.create(claim('old', { volumeName: volume }, { annotations }));
      await lab.api.until(PVC, 'old', inPhase('Lost'));
    }),
  },
  {
    id: 'pending-reserved',
    when: 'it names the volume of an earlier claim',
    setUp: andThen(released, (lab, { volume }) => lab.api.create(claim('data', { volumeName: volume }))),
  },
  {
    id: 'pending-reserved',
    when: 'the only volume of its class is that of an earlier claim',
    setUp: andThen(released, async (lab, { volume }) => {
      const storageClassName = lab.uniqueName('manual');
      await lab.api.patch(PV, volume, { spec: { storageClassName } });
      await lab.api.create(claim('data', { storageClassName }));
    }),
  },
  {
    id: 'pending-too-small',
    when: 'it names a smaller volume',
    setUp: async (lab) => {
      const storageClassName = lab.uniqueName('manual');
      const { name: volumeName } = await spareVolume(lab, storageClassName);
      const resources = { requests: { storage: '9Gi' } };
      return lab.api.create(claim('big', { storageClassName, volumeName, resources }));
    },
    kind: 'shows',
    output: /Capacity: +1Gi/,
    dataIn: null,
  },
  {
    id: 'pending-no-class',
    when: 'its class is mistyped',
    setUp: pending({ storageClassName: 'standrad' }),
    kind: 'shows',
    output: /^standard /m,
    isSampled: true,
  },
  {
    id: 'pending-no-pod',
    when: 'its class waits for a pod',
    setUp: pending({ storageClassName: 'late' }),
    kind: 'shows',
    output: /Status: +Pending/,
  },
  {
    id: 'pending-no-volume',
    when: 'it names a volume that does not exist',
    setUp: andThen(idle(), (lab) => lab.api.create(claim('other', { volumeName: lab.uniqueName('none') }))),
    kind: 'shows',
    output: ({ volume }) => volume,
  },
  {
    id: 'pending',
    when: 'the user may not list volumes',
    setUp: asUser(pending({ storageClassName: 'late' }), CORE_READER),
    kind: 'shows',
    output: /Status: +Pending/,
  },
  {
    id: 'volume-elsewhere',
    when: 'the pod must run in another zone',
    setUp: andThen(appInZoneA, async (lab) => {
      await lab.api.patch('Deployment', 'app', {
        spec: { template: { spec: { nodeSelector: { [ZONE]: 'zone-b' } } } },
      });
      await lab.api.untilAll('Pod', (pods) => pods.length === 1 && pods[0].spec.nodeSelector);
    }),
    after: deploymentIsReady,
  },
];

const IDLE = [
  {
    id: 'claim-recreated',
    when: 'the application was installed again',
    setUp: andThen(released, app({ claims: [{ name: 'data' }] })),
  },
  {
    id: 'released-volume',
    when: 'an unused claim has its name',
    setUp: andThen(released, idle()),
    dataIn: 'data-old',
  },
  {
    id: 'unused-claim',
    when: 'its volume is retained',
    setUp: andThen(idle(), (lab, { volume }) => setPolicy(lab, volume, 'Retain')),
    dataIn: null,
  },
  {
    id: 'unused-claim',
    when: 'its volume is not retained',
    setUp: idle(),
    kind: 'acts',
    after: async (lab, { volume }) => expect(await policyOf(lab, volume)).toBe('Retain'),
  },
  { id: 'released-volume', when: 'its claim was deleted', setUp: released, isSampled: true },
  {
    id: 'released-volume',
    when: 'a move left it, and is looked at',
    setUp: moved,
    pick: / rebind /,
    dataIn: 'data-old',
  },
  {
    id: 'released-volume',
    when: 'a move left it, and it is deleted',
    setUp: andThen(moved, (lab, { volume }) => lab.expectDestroyed(volume)),
    pick: / cleanup /,
  },
  {
    id: 'reclaim-pending',
    when: 'Kubernetes has no way to delete it',
    setUp: andThen(app({ static: 'nfs', replicas: 0 }), async (lab, scene) => {
      await lab.api.remove('Deployment', 'app');
      await release(lab, scene);
      lab.excuse(scene.volume, 'destroyed');
      await setPolicy(lab, scene.volume, 'Delete');
      await lab.api.until(PV, scene.volume, inPhase('Failed'));
    }),
    after: async (lab, { volume }) => expect(await policyOf(lab, volume)).toBe('Retain'),
    dataIn: null,
  },
  {
    id: 'upgrade-came-first',
    when: 'a StatefulSet was renamed',
    async setUp(lab) {
      const set = await renamedByHand(lab, { replicas: 1 });
      return {
        expectData: () => set.expectOn({ name: 'db', claim: () => 'files-db-0' }, { leftovers: true }),
      };
    },
    object: 'pvc/data-app-0',
  },
];

const OPERATIONS = [
  {
    id: 'operation-unfinished',
    when: 'a killed rename is resumed',
    setUp: andThen(idle(), killed('rename pvc/data new', 'swap')),
    pick: / resume /,
    dataIn: 'new',
  },
  {
    id: 'operation-unfinished',
    when: 'a killed rename is rolled back',
    setUp: andThen(idle(), killed('rename pvc/data new', 'swap')),
    pick: / rollback /,
  },
  {
    id: 'operation-running',
    when: 'a rename is under way',
    setUp: andThen(idle(), (lab) => runUntil(lab, 'rename pvc/data new --yes', entering('swap'))),
    kind: 'shows',
    output: /running/i,
    after: (lab, { more }) => more.proceed(),
    dataIn: 'new',
  },
  {
    id: 'operation-unreadable',
    when: 'a journal is damaged',
    setUp: andThen(idle(), async (lab) => {
      await run(lab, 'rename pvc/data new');
      const [{ metadata }] = await lab.api.list('ConfigMap', { labelSelector: 'kubectl-storage.io/journal' });
      await lab.api.patch('ConfigMap', metadata.name, { data: { progress: 'damaged' } });
    }),
    kind: 'shows',
    output: 'progress: damaged',
    dataIn: 'new',
  },
  {
    id: 'operation-parked',
    when: 'the chart has been upgraded',
    async setUp(lab) {
      const wiki = await installWiki(lab);
      await wiki.migrate();
      await wiki.helm('upgrade wiki ./new');
      return { expectData: () => wiki.expectOnStatefulSet() };
    },
    pick: / finish /,
  },
  {
    id: 'data-idle',
    when: 'a renamed claim was created again, blank',
    setUp: andThen(app(), async (lab) => {
      await run(lab, 'rename pvc/app-data new');
      await lab.api.untilGone(PVC, 'app-data');
      await lab.api.create(claim('app-data'));
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'app-data' } }];
      await lab.api.patch('Deployment', 'app', { spec: { template: { spec: { volumes } } } });
      await deploymentIsReady(lab);
    }),
  },
  {
    id: 'old-workload-back',
    when: 'the old manifests were applied again',
    setUp: andThen(app(), async (lab, { deployment: { spec } }) => {
      await run(lab, 'migrate app');
      await lab.api.untilGone(PVC, 'app-data');
      await lab.api.create(claim('app-data'));
      await lab.api.create({ kind: 'Deployment', metadata: { name: 'app' }, spec });
      await deploymentIsReady(lab);
    }),
    after: podsAre(1),
    dataIn: 'data-app-0',
  },
  {
    id: 'checks-incomplete',
    when: 'the user may read only a namespace',
    setUp: asUser(idle(), CORE_READER),
    kind: 'shows',
    output: /^Resources /,
  },
  {
    id: 'usage-unknown',
    when: 'the user may not ask the kubelets',
    setUp: asUser(app(), CORE_READER),
    command: 'df',
    async after(lab, scene) {
      lab.defer(() => lab.api.remove('ClusterRole', 'storage-df'));
      await bindRole(lab, scene, 'ClusterRole', 'storage-df');
    },
  },
];

export const AUDIT = [...DELETION, ...SHARING, ...SIZES, ...BINDING, ...IDLE, ...OPERATIONS].map((one) => ({
  command: 'audit',
  ...one,
}));

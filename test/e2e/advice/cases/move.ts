import { expect } from 'vitest';
import { tolerate } from '../../../lab/api/client.ts';
import { POD } from '../../harness/index.ts';
import { enforceRestricted, PROBE_POD } from '../../support/admission.ts';
import { claim, inPhase, pod } from '../../support/by-hand.ts';
import { exhaustClaimQuota, PV, PVC } from '../../support/expectations.ts';
import { classWith } from '../../support/moving.ts';
import { expectToolsGone } from '../../support/snapshot-moves.ts';
import { spareVolume } from '../../support/spare-volume.ts';
import { andThen, app, idle, replicas } from '../scenes.ts';

const MOVE_DATA = 'move pvc/data --class fixed';
const ROLL = 'move sts/app --class fixed --rolling --dry-run';

/** Admission judges from a cache, and shows only by its answers that the cache has caught up. */
async function untilAdmitted(lab, body) {
  const query = { dryRun: 'All' };
  while (!(await lab.api.request('POST', lab.api.path(body.kind), { body, query }).catch(tolerate(403))));
}

async function budget(lab, name, maxUnavailable) {
  const spec = { maxUnavailable, selector: { matchLabels: { app: 'app' } } };
  await lab.api.create({ kind: 'PodDisruptionBudget', metadata: { name }, spec });
  await lab.api.until('PodDisruptionBudget', name, ({ status }) => status.expectedPods > 0);
}

/** A second volume on the storage of the scene's, with the claim `twin`. */
async function twin(lab, { volume }) {
  const name = lab.uniqueName('twin');
  const { csi, accessModes, capacity } = (await lab.api.get(PV, volume)).spec;
  const claimRef = { namespace: lab.namespace, name: 'twin' };
  await lab.api.create({
    kind: PV,
    metadata: { name },
    spec: { csi, accessModes, capacity, claimRef, storageClassName: name },
  });
  await lab.api.until(PV, name, inPhase('Available'));
  await lab.api.create(claim('twin', { accessModes, storageClassName: name, volumeName: name }));
  await lab.api.until(PVC, 'twin', inPhase('Bound'));
}

const withTwin = andThen(idle({ storageClassName: 'files', accessModes: ['ReadWriteMany'] }), twin);

const toolsGo = (lab) => expectToolsGone(lab);

export const MOVE = [
  {
    id: 'writer-running',
    when: 'a Deployment writes to the source of a copy',
    setUp: app(),
    command: 'copy pvc/app-data pvc/test --dry-run',
    kind: 'replaces',
    pick: /--stop/,
    dataIn: 'test',
  },
  {
    id: 'class-needs-name',
    when: 'the class names a Secret after the claim',
    severity: 'error',
    setUp: andThen(idle(), async (lab) => {
      await lab.api.create({ kind: 'Secret', metadata: { name: 'data' }, stringData: { key: 'one' } });
      return classWith(lab, { 'csi.storage.k8s.io/provisioner-secret-name': '${pvc.name}' });
    }),
    command: ({ more }) => `move pvc/data --class ${more} --dry-run`,
    after: async (lab) =>
      expect((await lab.api.list('Secret')).map(({ data }) => atob(data.key))).toEqual(['one', 'one']),
  },
  {
    id: 'quicker-way',
    when: 'the driver has snapshots',
    setUp: app(),
    command: 'move deploy/app --class fixed --cold --dry-run',
    kind: 'replaces',
    after: toolsGo,
  },
  {
    id: 'block-mode',
    when: 'the driver has snapshots',
    setUp: idle({ volumeMode: 'Block' }),
    command: `${MOVE_DATA} --dry-run`,
    kind: 'replaces',
    after: toolsGo,
  },
  {
    id: 'snapshot-method',
    when: 'the class has another driver',
    setUp: idle(),
    command: 'move pvc/data --class files --method snapshot --dry-run',
    kind: 'replaces',
  },
  {
    id: 'snapshot-method',
    when: 'the driver has no snapshots',
    setUp: idle({ storageClassName: 'files' }),
    command: 'move pvc/data --size 2Gi --method snapshot --dry-run',
    kind: 'replaces',
  },
  {
    id: 'could-resize',
    when: 'only the size changes',
    setUp: idle(),
    command: 'move pvc/data --size 2Gi --dry-run',
    kind: 'replaces',
  },
  {
    id: 'template-unchanged',
    when: 'one claim of a StatefulSet is named',
    setUp: replicas(1),
    command: 'move pvc/data-app-0 --class fixed --dry-run',
    kind: 'replaces',
  },
  {
    id: 'all-replicas-stop',
    when: 'a StatefulSet could roll',
    setUp: replicas(2),
    command: 'move sts/app --class fixed --dry-run',
    kind: 'replaces',
  },
  {
    id: 'budget-blocks',
    when: 'the budget allows no eviction',
    setUp: andThen(replicas(2), (lab) => budget(lab, 'strict', 0)),
    command: ROLL,
    editor: 's/maxUnavailable: 0/maxUnavailable: 1/',
    after: (lab) =>
      lab.api.until('PodDisruptionBudget', 'strict', ({ status }) => status.disruptionsAllowed === 1),
  },
  {
    id: 'budget-blocks',
    when: 'there are two budgets',
    setUp: andThen(replicas(2), (lab) => Promise.all(['one', 'two'].map((name) => budget(lab, name, 1)))),
    command: ROLL,
    kind: 'shows',
    output: /^one .*\ntwo /m,
  },
  {
    id: 'replica-down',
    when: 'another replica is not Ready yet',
    setUp: andThen(replicas(2), async (lab) => {
      await lab.api.patch('Pod', 'app-1', { metadata: { annotations: { [POD.neverReady]: 'true' } } });
      await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === 1);
    }),
    command: 'move pvc/data-app-0 --class fixed --rolling --dry-run',
    before: (lab) => lab.api.patch('Pod', 'app-1', { metadata: { annotations: { [POD.neverReady]: null } } }),
  },
  {
    id: 'quota',
    when: 'there is no room for the temporary claim',
    setUp: andThen(idle(), exhaustClaimQuota),
    command: `${MOVE_DATA} --dry-run`,
    editor: '/^spec:/,/^status:/s/persistentvolumeclaims: "1"/persistentvolumeclaims: "9"/',
    async after(lab) {
      await lab.api.until(
        'ResourceQuota',
        'claims',
        ({ status }) => status.hard.persistentvolumeclaims === '9',
      );
      await untilAdmitted(lab, claim('probe'));
    },
  },
  {
    id: 'admission',
    when: 'the namespace allows no root',
    setUp: andThen(idle(), enforceRestricted),
    command: `${MOVE_DATA} --dry-run=server`,
    after: (lab) => untilAdmitted(lab, PROBE_POD),
  },
  {
    id: 'spare-volume',
    when: 'the class has an Available volume',
    setUp: andThen(idle(), async (lab) => {
      const className = await classWith(lab, {});
      return { className, spare: await spareVolume(lab, className) };
    }),
    command: ({ more }) => `move pvc/data --class ${more.className} --dry-run`,
  },
  {
    id: 'no-common-node',
    when: 'the pod may not run in that zone',
    setUp: app({
      class: 'late',
      edit: ({ deployment }) =>
        (deployment.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': 'node-1' }),
    }),
    command: 'move deploy/app --zone zone-b --dry-run',
    kind: 'shows',
    output: /^node-2 .* zone-b$/m,
  },
  {
    id: 'storage-parted',
    when: 'another claim has the same storage',
    setUp: withTwin,
    command: 'move pvc/data --size 2Gi --dry-run',
    kind: 'shows',
    output: /Name: +twin/,
  },
  {
    id: 'storage-in-use',
    when: 'a pod uses the same storage through another claim',
    setUp: andThen(withTwin, async (lab) => {
      await lab.api.create(pod('other', 'twin'));
      await lab.untilReady('other');
    }),
    command: 'snapshot pvc/data --stop --dry-run',
    kind: 'shows',
    output: /Name: +other/,
  },
  {
    id: 'storage-shared',
    when: 'audit sees that deleting one claim destroys the files of another',
    setUp: withTwin,
    command: 'audit',
    object: 'pvc/data',
    severity: 'warning',
  },
  {
    id: 'storage-shared',
    when: 'df sees other claims on the storage',
    setUp: withTwin,
    command: 'df',
    kind: 'shows',
    output: 'pvc/twin',
  },
];

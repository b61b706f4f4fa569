import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { POD } from '../../harness/index.ts';
import { installWiki } from '../../owners/helm-release.ts';
import { appInGit, converted } from '../../support/gitops-owner.ts';
import { renamed, untilAllReady } from '../../support/statefulsets.ts';
import { toYaml } from '../../support/yaml.ts';
import { claim, statefulSet } from '../../support/by-hand.ts';
import { deployment } from '../../support/chart-changes.ts';
import { andThen, app, appWith, DELETES_CLAIMS, podsAre, replicas, run } from '../scenes.ts';

const MIGRATE_APP = 'migrate app --dry-run';
const TO_NEW = 'migrate app --to new.yaml --dry-run';

/** An app, and in `new.yaml` its conversion after `edit`. */
const withNewManifests = (edit) => async (lab) => {
  const { app: scene, manifests } = await appInGit(lab);
  const objects = await converted(lab, manifests);
  await edit((kind) => objects.find((one) => one.kind === kind && one.metadata.name === 'app'), lab, objects);
  writeFileSync(join(lab.folder, 'new.yaml'), toYaml(objects));
  return scene;
};

function ofK3s({ metadata }) {
  metadata.labels = { ...metadata.labels, 'objectset.rio.cattle.io/hash': 'abc' };
  metadata.annotations = {
    'objectset.rio.cattle.io/owner-gvk': 'k3s.cattle.io/v1, Kind=Addon',
    'objectset.rio.cattle.io/owner-name': 'app',
    'objectset.rio.cattle.io/owner-namespace': 'kube-system',
  };
}

export const MIGRATE = [
  {
    id: 'source-unchanged',
    when: 'k3s no longer has the file of the parked Deployment',
    setUp: andThen(app({ edit: ({ deployment }) => ofK3s(deployment) }), (lab) =>
      run(lab, 'migrate app --source-paused'),
    ),
    command: 'finish app --yes',
    dataIn: 'data-app-0',
  },
  {
    id: 'service-selects-hash',
    when: 'the Service was made for a ReplicaSet',
    setUp: andThen(app(), (lab, { pod }) =>
      lab.api.patch('Service', 'app', { spec: { selector: pod.metadata.labels } }),
    ),
    command: MIGRATE_APP,
  },
  {
    id: 'claim-differs',
    when: 'the manifests give a renamed claim another class',
    setUp: andThen(app(), (lab) => {
      const objects = [claim('new', { storageClassName: 'fixed' }), deployment({ data: 'new' })];
      writeFileSync(join(lab.folder, 'new.yaml'), toYaml(objects));
    }),
    command: TO_NEW,
  },
  {
    id: 'reference-missing',
    when: 'a Secret lacks a key of the new pod',
    setUp: withNewManifests(async (named, lab, objects) => {
      const valueFrom = { secretKeyRef: { name: 'login', key: 'password' } };
      named('StatefulSet').spec.template.spec.containers[0].env = [{ name: 'PASSWORD', valueFrom }];
      const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' } };
      objects.push({ ...secret, stringData: { password: 'word' } });
      await lab.api.create({ ...secret, stringData: { secret: 'word' } });
    }),
    command: TO_NEW,
    editor: 's/^  secret:/  password:/',
  },
  {
    id: 'rollout-unfinished',
    when: 'the new pod never starts',
    setUp: andThen(
      appWith((spec) => (spec.strategy = { type: 'RollingUpdate' })),
      async (lab) => {
        await lab.api.patch('Deployment', 'app', {
          spec: { template: { spec: { nodeSelector: { no: 'node' } } } },
        });
        await lab.api.until('Deployment', 'app', ({ status }) => status.replicas === 2);
      },
    ),
    command: MIGRATE_APP,
    after: (lab) => lab.kubectl('rollout status deploy/app'),
  },
  {
    id: 'rollout-paused',
    when: 'the Deployment is paused',
    setUp: andThen(app(), (lab) => lab.kubectl('rollout pause deploy/app')),
    command: MIGRATE_APP,
    kind: 'shows',
    output: 'paused: true',
  },
  {
    id: 'several-replicas',
    when: 'a StatefulSet that deletes its claims is to be a Deployment',
    setUp: replicas(2, { persistentVolumeClaimRetentionPolicy: DELETES_CLAIMS }),
    command: 'migrate sts/app --kind deployment --dry-run',
    after: (lab) => podsAre(1)(lab).then(() => untilAllReady(lab, 'StatefulSet', 'app', 1)),
  },
  {
    id: 'upgrade-came-first',
    when: 'the Deployment has become a blank StatefulSet',
    setUp: andThen(app(), async (lab) => {
      await lab.kubectl('delete deploy/app --cascade=foreground');
      await lab.api.create(statefulSet());
      await untilAllReady(lab, 'StatefulSet', 'app', 1);
    }),
    command: MIGRATE_APP,
    kind: 'replaces',
    dataIn: 'data-app-0',
  },
  {
    id: 'upgrade-came-first',
    when: 'the StatefulSet was renamed',
    setUp: andThen(replicas(1), async (lab, { manifest }) => {
      await lab.kubectl('delete sts/app --cascade=foreground');
      await lab.api.create(renamed(manifest, 'db'));
      await untilAllReady(lab, 'StatefulSet', 'db', 1);
    }),
    dataIn: 'data-db-0',
    command: 'migrate sts/app --kind deployment --dry-run',
    fill: { 'NEW-NAME': 'db' },
    kind: 'replaces',
  },
  {
    id: 'no-claims',
    when: 'the old StatefulSet has left none',
    setUp: replicas(1),
    command: 'migrate sts/old --name app --replace --dry-run',
    kind: 'shows',
    output: 'data-app-0',
  },
  {
    id: 'source-owned',
    when: 'Helm owns the Deployment',
    async setUp(lab) {
      const wiki = await installWiki(lab);
      return { expectData: () => wiki.expectOnStatefulSet() };
    },
    command: 'migrate wiki --dry-run',
    fill: { CHART: './new' },
    kind: 'acts',
    after: (lab) => lab.helm('upgrade wiki ./new'),
  },
  {
    id: 'parked',
    when: 'a migration waits for its chart',
    async setUp(lab) {
      const wiki = await installWiki(lab);
      await wiki.migrate();
      return { expectData: () => wiki.expectOnStatefulSet() };
    },
    command: 'snapshot deploy/wiki --stop --dry-run',
    kind: 'shows',
    output: /parked/i,
  },
  {
    id: 'left-stopped',
    when: 'an operation was given up in its downtime',
    setUp: andThen(app(), async (lab) => {
      await run(lab, 'migrate app');
      const metadata = { annotations: { 'kubectl-storage.io/stopped-replicas': '1' } };
      await lab.api.patch('StatefulSet', 'app', { metadata, spec: { replicas: 0 } });
      await podsAre(0)(lab);
    }),
    command: MIGRATE_APP,
    after: (lab) => untilAllReady(lab, 'StatefulSet', 'app', 1),
    dataIn: 'data-app-0',
  },
  {
    id: 'not-running',
    when: 'there is nothing to move, and no pod is Ready',
    setUp: app({ annotations: { [POD.neverReady]: 'true' }, ready: false }),
    command: 'move deploy/app --class standard --dry-run',
    kind: 'shows',
    output: /1 unavailable/,
  },
];

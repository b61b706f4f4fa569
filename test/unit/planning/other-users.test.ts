import { describe, expect, test } from 'vitest';
import { assertOperatorOnlyPaused } from '../../../src/engine/namespace-scope.ts';
import { definitionOf } from '../../../src/steps/index.ts';
import { settingsInWords, settingsToChange } from '../../../src/storage/owners/operators.ts';
import { holdPause, releasePause } from '../../../src/storage/owners/pause.ts';
import { mounting, object } from '../commands/migrate/world.ts';
import { addSet, planOperation, targeting } from '../commands/world.ts';

const ownedBy = (kind, name, apiVersion = 'batch/v1') => ({
  ownerReferences: [{ apiVersion, kind, name, uid: `uid-${name}`, controller: true }],
});
const template = { spec: mounting() };
const cronJob = (suspend, metadata) =>
  object('CronJob', 'backup', { spec: { suspend, jobTemplate: { spec: { template } } } }, metadata);
const job = (type, metadata, spec) =>
  object(
    'Job',
    'run',
    { spec: { template, ...spec }, status: { conditions: [{ type, status: 'True' }] } },
    metadata,
  );
const pod = (phase, metadata, spec = { nodeName: 'a' }) =>
  object('Pod', 'other', { spec: { ...mounting(), ...spec }, status: { phase } }, metadata);
const [OF_JOB, OF_CRONJOB] = [ownedBy('Job', 'run'), ownedBy('CronJob', 'backup')];
const IN_HELM = { annotations: { 'meta.helm.sh/release-name': 'wiki' } };
const IN_FLUX = {
  labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps', 'kustomize.toolkit.fluxcd.io/namespace': 'ci' },
};

/** The plan's errors, and its steps that pass the test, each after its stage. */
function outline({ findings, steps }, pattern) {
  const described = steps.map((step) => `${step.stage}: ${definitionOf(step).describe(step).split(',')[0]}`);
  const errors = findings.filter(({ severity }) => severity === 'error').map(({ id }) => `error ${id}`);
  return errors.length > 0 ? errors : described.filter((line) => pattern.test(line));
}

const SUSPEND = 'prepare: Suspend cronjob/backup';
const AWAIT = 'prepare: Wait until no Job of a CronJob uses pvc/home';
const POINT = 'cleanup: Point cronjob/backup at pvc/wiki';
const RESUME = 'cleanup: Resume cronjob/backup';
const ITS_PODS = 'Delete the finished pods of cronjob/backup';
const THE_POD = 'prepare: Delete the finished pod/other';

// prettier-ignore
test.for([
  ['move', 'a CronJob', [cronJob()], [SUSPEND, AWAIT, `prepare: ${ITS_PODS}`, RESUME]],
  ['modify', 'a CronJob', [cronJob()], [SUSPEND, AWAIT, `prepare: ${ITS_PODS}`, RESUME]],
  ['rename', 'a CronJob', [cronJob()], [SUSPEND, AWAIT, `cleanup: ${ITS_PODS}`, POINT, RESUME]],
  ['resize', 'a CronJob', [cronJob()], []],
  ['move', 'a suspended CronJob', [cronJob(true)], []],
  ['rename', 'a suspended CronJob', [cronJob(true)], [POINT]],
  ['rename', 'a suspended CronJob of an unseen Flux', [cronJob(true, IN_FLUX)], []],
  ['rename', 'a CronJob of an unseen Flux', [cronJob(false, IN_FLUX)], ['error cannot-pause']],
  ['move', "an operator's CronJob", [cronJob(false, ownedBy('Backup', 'b'))], ['error cronjob-uses-claim']],
  ['move', 'a suspended CronJob with a Job between pods', [cronJob(true), job('None', OF_CRONJOB)], [AWAIT, `prepare: ${ITS_PODS}`]],
  ['move', 'a failed Job whose pod still runs', [job('Failed', OF_CRONJOB), pod('Running', OF_JOB)], [AWAIT, `prepare: ${ITS_PODS}`]],
  ['move', 'a suspended Job', [cronJob(), job('Suspended', OF_CRONJOB, { suspend: true })], ['error claim-in-use']],
  ['move', 'a bare finished pod', [pod('Succeeded')], [THE_POD]],
  ['move', 'an evicted pod', [pod('Failed', ownedBy('ReplicaSet', 'old'))], [THE_POD]],
  ['move', 'the pod of a Job that has ended', [job('Complete'), pod('Succeeded', OF_JOB)], [THE_POD]],
  ['move', 'a finished pod that never had a node', [pod('Failed', {}, {})], []],
  ['move', 'the pod of a Job that cannot be read', [pod('Succeeded', OF_JOB)], ['error finished-pods']],
  ['move', "a workflow's finished pod", [pod('Succeeded', ownedBy('Workflow', 'w'))], ['error finished-pods']],
  ['move', "a chart's finished pod", [pod('Succeeded', IN_HELM)], ['error finished-pods']],
  ['move', 'a finished pod with a finalizer', [pod('Succeeded', { finalizers: ['a/b'] })], ['error finished-pods']],
  ['move', "CloudNativePG's pod", [pod('Running', ownedBy('Cluster', 'pg', 'postgresql.cnpg.io/v1'))], ['error controller-owned']],
  ['move', "Strimzi's pod", [pod('Running', ownedBy('StrimziPodSet', 'k', 'core.strimzi.io/v1'))], ['error controller-owned']],
])('%s beside %s', ([command, , objects, expected]) => {
  const plan = planOperation(command, (world) => world.add(...objects));
  expect(outline(plan, /cronjob|finished/i)).toEqual(expected);
});

test('a CronJob cannot follow a claim to another namespace, even under the same name', () => {
  const change = (world) => ((world.deployment.spec.replicas = 0), world.add(cronJob()));
  const plan = planOperation('rename', change, { to: 'home', toNamespace: 'prod' });
  expect(outline(plan, /./)).toEqual(['error cronjob-uses-claim']);
});

const storage = (size, more) => ({ resources: { requests: { storage: size } }, ...more });
const prometheus = (spec) =>
  object('Prometheus', 'db', { spec: { storage: { volumeClaimTemplate: { spec } } } });
const elasticsearch = (nodeSet) =>
  object('Elasticsearch', 'db', { spec: { nodeSets: [{ name: 'a' }, nodeSet] } });

describe("an operator's resource", () => {
  const set = (name, template, spec) =>
    object('StatefulSet', name, { spec: { volumeClaimTemplates: [{ metadata: { name: template }, spec }] } });
  const RWO = { accessModes: ['ReadWriteOnce'] };
  const AT = 'spec.storage.volumeClaimTemplate.spec';
  const jbod = {
    type: 'jbod',
    volumes: [
      { id: 0, size: '1Gi' },
      { id: 5, size: '1Gi' },
    ],
  };

  // prettier-ignore
  test.for([
    [prometheus(storage('1024Mi')), set('p', 'data', storage('1Gi', RWO)), ''],
    [prometheus(storage('1Gi', { selector: {} })), set('p', 'data', storage('1Gi', { ...RWO, storageClassName: 'b' })), `set ${AT}.storageClassName to b and remove ${AT}.selector`],
    [elasticsearch({ name: 'hot', volumeClaimTemplates: [{ metadata: { name: 'd' }, spec: storage('1Gi') }] }), set('db-es-hot', 'd', storage('2Gi')), 'set spec.nodeSets[1].volumeClaimTemplates[0].spec.resources.requests.storage to 2Gi'],
    [object('Kafka', 'db', { spec: { kafka: { storage: jbod } } }), set('db-kafka', 'data-5', storage('2Gi')), 'set spec.kafka.storage.volumes[1].size to 2Gi'],
    [object('Kafka', 'db', { spec: { zookeeper: { storage: { size: '1Gi' } } } }), set('db-zookeeper', 'data', storage('2Gi')), 'set spec.zookeeper.storage.size to 2Gi'],
  ])('is told what to change (%#)', ([resource, statefulSet, words]) => {
    expect(settingsInWords(settingsToChange(resource, statefulSet))).toBe(words);
  });

  const resizeUnder = (resource, more = () => undefined) =>
    planOperation(
      'resize',
      (world) => {
        addSet(world);
        Object.assign(world.set.metadata, ownedBy(resource.kind, 'db', resource.apiVersion));
        world.add(resource);
        more(world);
      },
      targeting('StatefulSet', 'db'),
    );

  test('is paused first, and unpaused after the wait for its change', () => {
    expect(outline(resizeUnder(prometheus(storage('1Gi'))), /prometheus/)).toEqual([
      'prepare: Pause prometheus/db',
      'cleanup: Make prometheus/db the owner of sts/db',
      'finish: Wait until prometheus/db asks for the claim templates that sts/db has',
      'finish: Unpause prometheus/db',
    ]);
  });

  test('that leaves the template to a default is refused', () => {
    expect(outline(resizeUnder(elasticsearch({ name: 'b' })), /./)).toEqual(['error controller-owned']);
  });

  test('with a second shard gets a warning', () => {
    const addShard = ({ add, set: first }) =>
      add({ ...first, metadata: { ...first.metadata, name: 'db-shard-1', uid: 'x' } });
    const { findings } = resizeUnder(prometheus(storage('1Gi')), addShard);
    expect(findings).toContainEqual(
      expect.objectContaining({ id: 'template-shared', object: 'sts/db-shard-1' }),
    );
  });

  test('of ECK gets both annotations, and loses them even if one was removed by hand', () => {
    const resource = elasticsearch({ name: 'b' });
    holdPause(resource, 'ci/one');
    const { annotations } = resource.metadata;
    expect(annotations).toMatchObject({
      'eck.k8s.elastic.co/managed': 'false',
      'eck.k8s.elastic.co/pause-orchestration': 'true',
    });
    delete annotations['eck.k8s.elastic.co/managed'];
    releasePause(resource, 'ci/one');
    expect(annotations).toEqual({});
  });

  test('can be paused by a journal, but not edited, created or deleted', () => {
    const [live, draft] = [prometheus(storage('1Gi')), prometheus(storage('1Gi'))];
    holdPause(draft, 'ci/one');
    expect(() => assertOperatorOnlyPaused(live, draft)).not.toThrow();
    draft.spec.image = 'other';
    expect(() => assertOperatorOnlyPaused(live, draft)).toThrow('may be paused but not changed');
    expect(() => assertOperatorOnlyPaused(live)).toThrow('may be paused but not changed');
  });
});

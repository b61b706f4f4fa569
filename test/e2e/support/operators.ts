// Stand-ins for operators. Each keeps one StatefulSet as its resource asks, and so undoes any change unless it is paused.
import { tolerate } from '../../lab/api/client.ts';
import { installKind } from '../../lab/api/custom-kinds.ts';
import { apiVersionOf } from '../../lab/api/paths.ts';
import { runLine } from '../harness/doc-commands.ts';
import { expect } from '../harness/index.ts';
import { runController } from './add-ons.ts';
import { claim, statefulSet } from './by-hand.ts';
import { expectExit, PVC } from './expectations.ts';
import { untilAllReady } from './statefulsets.ts';

const specOf = (storage, storageClassName) =>
  claim('', { storageClassName, resources: { requests: { storage } } }).spec;

/** By kind: the StatefulSet of the resource `db`, a resource's spec, its claim template's spec, and its pause. */
const OPERATORS = {
  Prometheus: {
    name: 'prometheus-db',
    spec: (size, className) => ({ storage: { volumeClaimTemplate: { spec: specOf(size, className) } } }),
    template: ({ storage }) => storage.volumeClaimTemplate.spec,
    isPaused: ({ spec }) => spec.paused === true,
    status: (paused) => ({ paused }),
  },
  Elasticsearch: {
    name: 'db-es-hot',
    spec: (size, className) => ({
      nodeSets: [
        { name: 'master' },
        {
          name: 'hot',
          volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: specOf(size, className) }],
        },
      ],
    }),
    template: ({ nodeSets }) => nodeSets[1].volumeClaimTemplates[0].spec,
    isPaused: ({ metadata }) => metadata.annotations?.['eck.k8s.elastic.co/managed'] === 'false',
    status: () => ({ phase: 'Ready' }),
  },
  Kafka: {
    name: 'db-kafka',
    spec: (size, className) => ({ kafka: { storage: { type: 'persistent-claim', size, class: className } } }),
    template: ({ kafka }) => specOf(kafka.storage.size, kafka.storage.class),
    isPaused: ({ metadata }) => metadata.annotations?.['strimzi.io/pause-reconciliation'] === 'true',
    status: (paused) => ({
      conditions: [{ type: paused ? 'ReconciliationPaused' : 'Ready', status: 'True' }],
    }),
    isController: false,
  },
  /** One that the plugin does not know. */
  Database: {
    name: 'db',
    spec: (size, className) => ({ disk: specOf(size, className) }),
    template: ({ disk }) => disk,
    isPaused: ({ spec }) => spec.halted === true,
    status: () => ({}),
  },
};

const storageOf = ({ resources, storageClassName }) => `${resources.requests.storage} ${storageClassName}`;

class Operator {
  /** What it has done to a StatefulSet that differed from its resource. */
  undone = [];
  /** Set to keep it from confirming a pause, as in the middle of a long change. */
  isBusy = false;
  /** Waits for a whole pass. */
  sync;

  constructor(lab, kind, replicas, retention) {
    Object.assign(this, {
      lab,
      kind,
      replicas,
      retention,
      rules: OPERATORS[kind],
      name: OPERATORS[kind].name,
    });
    this.claim = `data-${this.name}-0`;
  }

  manifest(size = '1Gi', className = 'standard') {
    const { kind } = this;
    return {
      apiVersion: apiVersionOf(kind),
      kind,
      metadata: { name: 'db' },
      spec: this.rules.spec(size, className),
    };
  }

  resource() {
    return this.lab.api.get(this.kind, 'db');
  }

  async isPaused() {
    return this.rules.isPaused(await this.resource());
  }

  wanted({ apiVersion, kind, metadata, spec }) {
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: this.rules.template(spec) }];
    const set = statefulSet({
      replicas: this.replicas,
      podManagementPolicy: 'Parallel',
      persistentVolumeClaimRetentionPolicy: this.retention,
      volumeClaimTemplates,
    });
    const owner = {
      apiVersion,
      kind,
      name: 'db',
      uid: metadata.uid,
      controller: this.rules.isController ?? true,
    };
    return { ...set, metadata: { name: this.name, labels: metadata.labels, ownerReferences: [owner] } };
  }

  async reconcile() {
    const { api } = this.lab;
    const resource = await api.find(this.kind, 'db');
    const live = await api.find('StatefulSet', this.name);
    // Read again, so that it never acts on a StatefulSet that it saw under another version of its resource.
    const again = await api.find(this.kind, 'db');
    if (!resource || this.isBusy || again?.metadata.resourceVersion !== resource.metadata.resourceVersion)
      return;
    const isPaused = this.rules.isPaused(resource);
    await api.patch(this.kind, 'db/status', { status: this.rules.status(isPaused) });
    if (!isPaused && !live?.metadata.deletionTimestamp) await this.restore(live, this.wanted(resource));
  }

  async restore(live, wanted) {
    const { api } = this.lab;
    const [has, wants] = [live, wanted].map((one) => one && storageOf(one.spec.volumeClaimTemplates[0].spec));
    if (has === wants && live.spec.replicas === this.replicas) return;
    this.undone.push(`${has} x${live?.spec.replicas} to ${wants} x${this.replicas}`);
    if (!live) await api.create(wanted).catch(tolerate(409));
    else if (has !== wants) await api.remove('StatefulSet', this.name, { propagationPolicy: 'Foreground' });
    else
      await api.patch('StatefulSet', this.name, { spec: { replicas: this.replicas } }).catch(tolerate(404));
  }

  /** It runs unpaused on this claim template, owns its StatefulSet, has had nothing to undo, and has its data. */
  async expectRunning(template) {
    const { lab } = this;
    const resource = await this.resource();
    expect(this.rules.isPaused(resource), 'paused').toBe(false);
    const annotations = Object.keys(resource.metadata.annotations ?? {});
    expect(
      annotations.filter(
        (key) => !/^(meta\.helm\.sh|argocd\.argoproj\.io|kubectl\.kubernetes\.io)\//.test(key),
      ),
    ).toEqual([]);
    await this.sync();
    expect(this.undone).toEqual([]);
    const { metadata, spec } = await untilAllReady(lab, 'StatefulSet', this.name, this.replicas);
    expect(metadata.ownerReferences).toEqual(this.wanted(resource).metadata.ownerReferences);
    expect(storageOf(spec.volumeClaimTemplates[0].spec)).toBe(template);
    await lab.data.expect(this.claim, this.seed);
  }
}

/** The resource `db`, its operator, and its StatefulSet with known data. `create` may deploy the resource. */
export async function operated(lab, kind, { replicas = 1, retention = undefined, create = undefined } = {}) {
  await installKind(lab.api, kind, { status: {} });
  const operator = new Operator(lab, kind, replicas, retention);
  return start(operator, () => (create ? create(operator.manifest()) : lab.api.create(operator.manifest())));
}

async function start(operator, deploy) {
  const { lab, kind, replicas } = operator;
  const watched = [kind, 'StatefulSet'].map((one) => [lab.api, one]);
  operator.sync = runController(lab, watched, () => operator.reconcile());
  await deploy();
  await untilAllReady(lab, 'StatefulSet', operator.name, replicas);
  operator.seed = await lab.data.seed(operator.claim);
  operator.volume = (await lab.api.get(PVC, operator.claim)).spec.volumeName;
  operator.undone.length = 0;
  return operator;
}

/** A second StatefulSet that the operator makes from the same field. */
export async function addShard(lab, { kind, replicas, retention, name }) {
  const shard = new Operator(lab, kind, replicas, retention);
  Object.assign(shard, { name: `${name}-shard-1`, claim: `data-${name}-shard-1-0` });
  return start(shard, () => shard.sync());
}

/** Runs the commands that a result prints for the operator's resource and for `finish`. */
export async function changeOwnerAndFinish(lab, { json }) {
  const lines = json.operations[0].next.filter((line) => /^kubectl (patch|storage finish) /.test(line));
  expect(lines).toHaveLength(2);
  expectExit(await runLine(lab, lines[0]));
  expectExit(await runLine(lab, `${lines[1]} --yes`));
}

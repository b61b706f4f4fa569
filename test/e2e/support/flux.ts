import { tolerate } from '../../lab/api/client.ts';
import { apiVersionOf } from '../../lab/api/paths.ts';
import { installKind } from '../../lab/api/custom-kinds.ts';
import { runController } from './add-ons.ts';
import { PVC } from './expectations.ts';

const READY = [{ type: 'Ready', status: 'True' }];
const RECONCILING = [
  { type: 'Ready', status: 'Unknown', reason: 'Progressing' },
  { type: 'Reconciling', status: 'True', reason: 'Progressing', message: 'Reconciliation in progress' },
];
const PRUNABLE = ['Deployment', 'StatefulSet', 'Service', PVC];
const MANAGERS = {
  Kustomization: 'kustomize-controller',
  HelmRelease: 'helm-controller',
  ResourceSet: 'flux-operator',
};
const KEPT = {
  Kustomization: ['kustomize.toolkit.fluxcd.io/prune', 'disabled'],
  HelmRelease: ['helm.sh/resource-policy', 'keep'],
  ResourceSet: ['fluxcd.controlplane.io/prune', 'disabled'],
};

function groupOf(kind) {
  return apiVersionOf(kind).replace(/\/?v\w+$/, '');
}

function contains(live, wanted) {
  if (typeof wanted !== 'object' || wanted === null) return wanted === undefined || live === wanted;
  return Object.entries(wanted).every(([key, value]) => contains(live?.[key], value));
}

/** A Flux object, and a stand-in for its controller that self-heals and prunes. */
class Owner {
  source = [];
  isBusy = false;
  /** Waits for a whole pass over the source. */
  sync;

  constructor(lab, manifest) {
    this.lab = lab;
    this.manifest = manifest;
    this.kind = manifest.kind;
    this.name = manifest.metadata.name;
    this.home = manifest.metadata.namespace;
  }

  live() {
    return this.lab.api.in(this.home).get(this.kind, this.name);
  }

  patch(body) {
    return this.lab.api.in(this.home).patch(this.kind, this.name, body);
  }

  async isActive() {
    const { spec, metadata } = await this.live();
    if (this.kind === 'ResourceSet')
      return metadata.annotations?.['fluxcd.controlplane.io/reconcile'] !== 'disabled';
    return !spec.suspend;
  }

  commit(objects) {
    this.source = objects.map((object) => ({
      ...object,
      metadata: { namespace: this.lab.namespace, ...object.metadata },
    }));
    return this.sync();
  }

  marks() {
    const prefix = `${this.kind === 'ResourceSet' ? 'resourceset.' : ''}${groupOf(this.kind)}`;
    const labels = { [`${prefix}/name`]: this.name, [`${prefix}/namespace`]: this.home };
    if (this.kind !== 'HelmRelease') return { labels };
    return {
      labels: { ...labels, 'app.kubernetes.io/managed-by': 'Helm' },
      annotations: {
        'meta.helm.sh/release-name': this.name,
        'meta.helm.sh/release-namespace': this.lab.namespace,
      },
    };
  }

  marked(object) {
    const { labels, annotations } = this.marks();
    const { metadata } = object;
    const marks = {
      labels: { ...metadata.labels, ...labels },
      annotations: { ...metadata.annotations, ...annotations },
    };
    return { ...object, metadata: { ...metadata, ...marks } };
  }

  async obsolete(source) {
    const objects = (await Promise.all(PRUNABLE.map((kind) => this.lab.api.list(kind)))).flat();
    return objects.filter(
      (object) =>
        contains(object.metadata, this.marks()) &&
        // An operator copies its resource's labels to objects that Flux never applied.
        !object.metadata.ownerReferences?.some(({ apiVersion }) => apiVersion.includes('.')) &&
        !source.some(({ kind, metadata }) => kind === object.kind && metadata.name === object.metadata.name),
    );
  }

  async reconcile() {
    const { api } = this.lab;
    const source = this.source.map((object) => this.marked(object));
    const live = await Promise.all(
      source.map(({ kind, metadata }) => api.in(metadata.namespace).find(kind, metadata.name)),
    );
    const obsolete = await this.obsolete(source);
    // Asked last, so that it never acts on a change that was made after it was paused.
    if (!(await this.isActive())) return;
    for (const object of source.filter((wanted, index) => !contains(live[index], wanted)))
      await api.apply(object, MANAGERS[this.kind]).catch(tolerate(409));
    const [key, value] = KEPT[this.kind];
    for (const { kind, metadata } of obsolete)
      if (metadata.annotations?.[key] !== value) await api.remove(kind, metadata.name);
    const id = ({ kind, metadata }) => [metadata.namespace, metadata.name, groupOf(kind), kind].join('_');
    const entries = source.map((object) => ({ id: id(object), v: 'v1' }));
    await this.patch({ status: { inventory: { entries }, conditions: READY } });
  }

  /** Like Flux, it answers a request only between reconciliations, and even while it is paused. */
  async pass() {
    if (this.isBusy) return;
    const request = (await this.live()).metadata.annotations?.['reconcile.fluxcd.io/requestedAt'];
    if (this.source.length > 0) await this.reconcile();
    if (request) await this.patch({ status: { lastHandledReconcileAt: request } });
  }

  /** A reconciliation that has found the object unpaused. `mark` shows it in the status, and `end` applies the source. */
  async beginReconciliation() {
    this.isBusy = true;
    await this.sync();
    return {
      mark: () => this.patch({ status: { conditions: RECONCILING } }),
      end: async () => {
        for (const object of this.source) await this.lab.api.apply(this.marked(object), MANAGERS[this.kind]);
        await this.patch({ status: { conditions: READY } });
        this.isBusy = false;
        await this.sync();
      },
    };
  }
}

/** An owner of these objects, in a namespace of its own. */
export async function fluxOwnerOf(lab, kind, objects) {
  await installKind(lab.api, kind);
  const namespace = await lab.anotherNamespace();
  const spec = {
    Kustomization: { prune: true },
    ResourceSet: { wait: false },
    HelmRelease: { targetNamespace: lab.namespace },
  }[kind];
  const manifest = { kind, metadata: { name: lab.uniqueName('owner'), namespace }, spec };
  await lab.api.create(manifest);
  const owner = new Owner(lab, manifest);
  const watched = [
    [lab.api, 'Deployment'],
    [lab.api.in(namespace), kind],
  ];
  owner.sync = runController(lab, watched, () => owner.pass());
  await owner.commit(objects);
  return owner;
}

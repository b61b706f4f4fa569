import { parseAllDocuments, stringify } from 'yaml';
import { tolerate } from '../../lab/api/client.ts';
import { apiVersionOf } from '../../lab/api/paths.ts';
import { installKind, runController } from './add-ons.ts';
import { expectExit, PVC } from './expectations.ts';

export const AUTOMATED = { prune: true, selfHeal: true };
const PRUNABLE = ['Deployment', 'StatefulSet', 'Service', PVC];
const MANAGERS = {
  Application: 'argocd-controller',
  Kustomization: 'kustomize-controller',
  HelmRelease: 'helm-controller',
  ResourceSet: 'flux-operator',
};
const KEPT = {
  Application: ['argocd.argoproj.io/sync-options', 'Prune=false'],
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

/** An Argo CD or Flux object, and a stand-in for its controller that self-heals and prunes. */
class Owner {
  source = [];
  /** Waits for a whole pass over the source. */
  sync;

  constructor(lab, manifest, tracking) {
    this.lab = lab;
    this.manifest = manifest;
    this.tracking = tracking;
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
    return this.kind === 'Application' ? Boolean(spec.syncPolicy?.automated) : !spec.suspend;
  }

  commit(objects) {
    this.source = objects.map((object) => ({
      ...object,
      metadata: { namespace: this.lab.namespace, ...object.metadata },
    }));
    return this.sync();
  }

  marksFor({ kind, metadata }) {
    if (this.tracking === 'label') return { labels: { 'app.kubernetes.io/instance': this.name } };
    if (this.kind === 'Application') {
      const id = `${this.name}:${groupOf(kind)}/${kind}:${metadata.namespace}/${metadata.name}`;
      return { annotations: { 'argocd.argoproj.io/tracking-id': id } };
    }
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
    const { labels, annotations } = this.marksFor(object);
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
        contains(object.metadata, this.marksFor(object)) &&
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
    const isActive = await this.isActive();
    if (isActive) {
      for (const object of source.filter((wanted, index) => !contains(live[index], wanted)))
        await api.apply(object, MANAGERS[this.kind]).catch(tolerate(409));
      const [key, value] = KEPT[this.kind];
      for (const { kind, metadata } of obsolete)
        if (!metadata.annotations?.[key]?.includes(value)) await api.remove(kind, metadata.name);
    }
    if (isActive || this.kind === 'Application')
      await this.patch({ status: this.statusFor(source, live, obsolete) });
  }

  statusFor(source, live, obsolete) {
    if (this.kind !== 'Application') {
      const id = ({ kind, metadata }) => [metadata.namespace, metadata.name, groupOf(kind), kind].join('_');
      return { inventory: { entries: source.map((object) => ({ id: id(object), v: 'v1' })) } };
    }
    const entry = ({ kind, metadata: { namespace, name } }) => ({
      group: groupOf(kind),
      kind,
      namespace,
      name,
    });
    const prunable = obsolete.map((object) => ({ ...entry(object), requiresPruning: true }));
    const compared = source.map((object, index) => ({
      ...entry(object),
      status: contains(live[index], object) ? 'Synced' : 'OutOfSync',
    }));
    return { controllerNamespace: this.home, resources: [...compared, ...prunable] };
  }
}

/** An owner of these objects, in a namespace of its own unless given a `home`. */
export async function ownerOf(lab, kind, objects, { tracking = 'annotation', home = undefined } = {}) {
  await installKind(lab, kind);
  const namespace = home ?? (await lab.anotherNamespace());
  const spec = {
    Application: { destination: { namespace: home ?? lab.namespace }, syncPolicy: { automated: AUTOMATED } },
    Kustomization: { prune: true },
    ResourceSet: { wait: false },
    HelmRelease: { targetNamespace: lab.namespace },
  }[kind];
  const manifest = { kind, metadata: { name: lab.uniqueName('owner'), namespace }, spec };
  await lab.api.create(manifest);
  const owner = new Owner(lab, manifest, tracking);
  const watched = [
    [lab.api, 'Deployment'],
    [lab.api.in(namespace), kind],
  ];
  owner.sync = runController(lab, watched, () => owner.source.length > 0 && owner.reconcile());
  await owner.commit(objects);
  return owner;
}

/** A running app, and its manifests as a repository would have them. */
export async function appInGit(lab, options = {}) {
  let manifests;
  const edit = ({ deployment, service, claims }) => {
    // An empty list would read as drift, since the API server drops it.
    delete deployment.spec.template.spec.containers[0].volumeDevices;
    manifests = JSON.parse(JSON.stringify([...claims, service, deployment]));
  };
  return { app: await lab.deployApp({ ...options, edit }), manifests };
}

/** What `convert` makes of them. */
export async function converted(lab, manifests) {
  const stdin = toYaml(manifests);
  return objectsOf(expectExit(await lab.storage('convert -f -', { stdin })).stdout);
}

export function objectsOf(text) {
  return parseAllDocuments(text).map((document) => document.toJS());
}

export function toYaml(objects) {
  return objects.map((object) => stringify(object)).join('---\n');
}

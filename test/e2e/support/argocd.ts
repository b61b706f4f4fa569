import { ARGOCD_NAMESPACE } from '../../lab/argocd.ts';
import { runLine } from '../harness/doc-commands.ts';
import { expect } from '../harness/index.ts';
import { GIT, push } from './repository.ts';
import { toYaml } from './yaml.ts';

export const AUTOMATED = { prune: true, selfHeal: true };
const REFRESH = 'argocd.argoproj.io/refresh';
const SET_REFRESH = 'argocd.argoproj.io/application-set-refresh';

/** An Application of the lab's Argo CD, for a folder of the test's repository. */
export class Application {
  constructor(lab, { folder = 'manifests', namespace = lab.namespace, syncOptions = undefined } = {}) {
    this.lab = lab;
    this.folder = folder;
    this.api = lab.api.in(ARGOCD_NAMESPACE);
    this.name = lab.uniqueName('owner');
    const spec = {
      project: 'default',
      source: { repoURL: `file://${lab.folder}/origin`, path: folder, targetRevision: 'main' },
      destination: { server: 'https://kubernetes.default.svc', namespace },
      syncPolicy: { automated: AUTOMATED, ...(syncOptions && { syncOptions }) },
    };
    const metadata = { name: this.name, namespace: ARGOCD_NAMESPACE };
    this.manifest = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata, spec };
    lab.defer(() => this.api.remove('Application', this.name));
  }

  live() {
    return this.api.get('Application', this.name);
  }

  patch(body) {
    return this.api.patch('Application', this.name, body);
  }

  async isActive() {
    return Boolean((await this.live()).spec.syncPolicy?.automated);
  }

  push(objects) {
    return push(this.lab, this.folder, { 'app.yaml': toYaml(objects) });
  }

  async commit(objects) {
    await this.push(objects);
    await this.sync();
  }

  async create() {
    await this.lab.startArgoCd();
    await this.api.create(this.manifest);
    await this.sync();
    return this;
  }

  /** Has Argo CD read the repository and, unless the Application is paused, waits until it is in sync. */
  async sync() {
    const { stdout } = await runLine(this.lab, 'git rev-parse origin/main', GIT);
    await this.api.until('Application', this.name);
    await this.patch({ metadata: { annotations: { [REFRESH]: 'normal' } } });
    await this.api.until('Application', this.name, ({ metadata, spec, status, operation }) => {
      const hasRead = !metadata.annotations?.[REFRESH] && status?.sync?.revision === stdout.trim();
      return hasRead && !operation && (!spec.syncPolicy?.automated || status.sync.status === 'Synced');
    });
  }
}

/** The app of apps that creates this Application. */
export async function parentOf(lab, child) {
  const parent = new Application(lab, { folder: 'applications', namespace: ARGOCD_NAMESPACE });
  await parent.push([child.manifest]);
  await parent.create();
  await child.sync();
  return parent;
}

/** The ApplicationSet that generates these Applications, with `more` in its spec. */
export async function setOf(lab, applications, more = {}) {
  await lab.startArgoCd();
  const [{ api, manifest }] = applications;
  const { name } = manifest.metadata;
  const elements = applications.map(({ name, folder }) => ({ name, folder }));
  const source = { ...manifest.spec.source, path: '{{folder}}' };
  const template = { metadata: { name: '{{name}}' }, spec: { ...manifest.spec, source } };
  const spec = { generators: [{ list: { elements } }], template, ...more };
  await lab.createTemporary({ kind: 'ApplicationSet', metadata: manifest.metadata, spec });
  await Promise.all(applications.map((application) => application.sync()));
  return {
    /** Its controller fills in the generators' defaults. */
    async expectUnchanged() {
      expect((await api.get('ApplicationSet', name)).spec).toEqual({
        ...spec,
        generators: expect.any(Array),
      });
    },
    /** Waits for a whole pass of its controller. */
    async sync() {
      await api.patch('ApplicationSet', name, { metadata: { annotations: { [SET_REFRESH]: 'true' } } });
      await api.until('ApplicationSet', name, ({ metadata }) => !metadata.annotations?.[SET_REFRESH]);
    },
  };
}

import { expect } from '../harness/index.ts';
import { appInGit, converted } from './gitops-owner.ts';
import { toYaml } from './yaml.ts';

export const PASSWORD = 'only-in-the-secret';

const core = (kind, name, rest = {}) => ({ apiVersion: 'v1', kind, metadata: { name }, ...rest });

/**
 * A running app that reads the ConfigMap `settings`, and the manifests of a version with other settings and labels,
 * which also needs a Secret and a ServiceAccount.
 */
export async function appWithNewVersion(lab) {
  await lab.api.apply(core('ConfigMap', 'settings', { data: { FORMAT: '1', OLD: 'yes' } }), 'kubectl');
  const settings = { configMapRef: { name: 'settings' } };
  const { app, manifests } = await appInGit(lab, {
    edit: ({ deployment }) => (deployment.spec.template.spec.containers[0].envFrom = [settings]),
  });
  const objects = await converted(lab, manifests);
  const { spec } = objects.find(({ kind }) => kind === 'StatefulSet');
  const labels = { component: 'controller' };
  spec.selector.matchLabels = spec.template.metadata.labels = labels;
  for (const service of objects.filter(({ kind }) => kind === 'Service')) service.spec.selector = labels;
  spec.template.spec.serviceAccountName = 'robot';
  spec.template.spec.containers[0].envFrom.push({ secretRef: { name: 'login' } });
  objects.push(
    core('ConfigMap', 'settings', { data: { FORMAT: '2' } }),
    core('Secret', 'login', { stringData: { password: PASSWORD } }),
    core('ServiceAccount', 'robot'),
  );
  const surroundings = async () => ({
    settings: (await lab.api.get('ConfigMap', 'settings')).data,
    selector: (await lab.api.get('Service', 'app')).spec.selector,
    hasSecret: Boolean(await lab.api.find('Secret', 'login')),
    hasAccount: Boolean(await lab.api.find('ServiceAccount', 'robot')),
  });
  const before = await surroundings();
  const after = { settings: { FORMAT: '2' }, selector: labels, hasSecret: true, hasAccount: true };
  return {
    app,
    stdin: toYaml(objects),
    surroundings,
    before,
    after,
    expectOld: async () => expect(await surroundings()).toEqual(before),
    expectNew: async () => expect(await surroundings()).toEqual(after),
  };
}

import { expect, test } from 'vitest';
import { claim, convert, deployment, object, stream, withMetadata } from './samples.ts';

const job = (container) =>
  object('batch/v1', 'Job', 'other', { template: { spec: { containers: [{ name: 'job', ...container }] } } });
const running = (script, env = {}) =>
  job({ command: ['sh', '-c', script], env: Object.entries(env).map(([name, value]) => ({ name, value })) });
const role = (kind, resources, resourceNames) => ({
  ...object('rbac.authorization.k8s.io/v1', kind, 'other', undefined),
  rules: [{ apiGroups: ['apps'], resources, resourceNames, verbs: ['patch'] }],
});
const configMap = (text) => ({ ...object('v1', 'ConfigMap', 'other', undefined), data: { text } });
const inOps = (one) => withMetadata(one, { namespace: 'ops' });

// prettier-ignore
test.each([
  ...['deployment/app', 'deploy/app', 'deployment app', 'deployments.apps/app', 'deployment.v1.apps/app', 'Deployment/app', 'deploy "app"', 'deploy --replicas=0 web app', 'deploy -n shop app', 'deploy \\\n app', '-n $NS deploy/app'].map(
    (words) => [words, 'deploy/app', running(`kubectl scale ${words}; true`)],
  ),
  ...['deploy/app-2', 'deploy/my-app', 'deploy/app$N', 'sts/app', 'redeploy/app', 'deploy web; echo app', '-n other deploy/app'].map(
    (words) => [words, '', running(`kubectl scale ${words}`)],
  ),
  ['command and args', 'deploy/app', job({ command: ['kubectl', 'get', 'deployment'], args: ['app'] })],
  ['a variable', 'deploy/app', running('restart', { TARGET: 'deployment/app' })],
  ['a name in a variable', 'deploy/app', running('kubectl get deploy/${NAME}', { NAME: 'app' })],
  ['a URL', 'deploy/app', running('curl $API/apis/apps/v1/namespaces/shop/deployments/app/scale')],
  ['a hook', 'deploy/app', job({ lifecycle: { preStop: { exec: { command: ['kubectl', 'get', 'deploy/app'] } } } })],
  ['twice', 'deploy/app', running('kubectl get deploy/app && kubectl get deploy app')],
  ['the claim', 'pvc/disk', running('kubectl get pvc disk')],
  ['a Job of another namespace', '', inOps(running('kubectl get deploy/app'))],
  ['a Job that reaches into the namespace', 'deploy/app', inOps(running('kubectl get deploy/app --namespace=shop'))],
  ['a script in a ConfigMap', 'deploy/app', configMap('kubectl rollout restart deploy/app')],
  ['prose in a ConfigMap', '', configMap('How to deploy app')],
  ['a Role', 'deploy/app', role('Role', ['deployments'], ['app'])],
  ['a Role of another namespace', '', inOps(role('Role', ['deployments'], ['app']))],
  ['a ClusterRole', 'deploy/app', { ...role('ClusterRole', ['deployments/scale'], ['app']), metadata: { name: 'other', namespace: '' } }],
  ['a Role for the claim', 'pvc/disk', role('Role', ['persistentvolumeclaims'], ['disk'])],
  ['a Role for another kind', '', role('Role', ['configmaps'], ['app'])],
])('%j still names %j', (_, named, other) => {
  const inShop = (one) => withMetadata(one, { namespace: one.metadata.namespace ?? 'shop' });
  const { findings } = convert(stream(...[claim(), deployment(), other].map(inShop)));
  expect(findings.map(({ message }) => message)).toEqual(named ? [`It still names ${named}.`] : []);
});

test('a command that gives a namespace counts if the files give none', () => {
  const { ids } = convert(stream(claim(), deployment(), running('kubectl get -n shop deploy/app')));
  expect(ids).toEqual(['reference-left']);
});

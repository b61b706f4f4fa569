import { textAt, valueAt } from '../../lib/json.ts';
import { apiGroup, KINDS, type Permission } from '../objects/kinds.ts';
import { ignoreStatus } from './api-error.ts';
import type { Cluster } from './cluster.ts';

const answers = new WeakMap<Cluster, Map<string, Promise<boolean>>>();

function review(cluster: Cluster, apiVersion: string, kind: string, spec?: object): Promise<unknown> {
  const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;
  return cluster.send({ method: 'POST', path, body: { apiVersion, kind, spec } });
}

function isAllowed(cluster: Cluster, resourceAttributes: object): Promise<boolean> {
  const known = answers.get(cluster) ?? new Map<string, Promise<boolean>>();
  answers.set(cluster, known);
  const key = JSON.stringify(resourceAttributes);
  const answer =
    known.get(key) ??
    review(cluster, 'authorization.k8s.io/v1', 'SelfSubjectAccessReview', { resourceAttributes }).then(
      (result) => valueAt(result, ['status', 'allowed']) === true,
    );
  known.set(key, answer);
  return answer;
}

export function mayDoAnything(cluster: Cluster): Promise<boolean> {
  return isAllowed(cluster, { verb: '*', group: '*', resource: '*' });
}

export async function deniedAmong(cluster: Cluster, permissions: Permission[]): Promise<Permission[]> {
  if (await mayDoAnything(cluster)) return [];
  const allowed = await Promise.all(
    permissions.map(async ({ verb, kind, subresource, namespace, name }) => {
      const { apiVersion, plural, namespaced } = KINDS[kind];
      const scope = {
        verb,
        group: apiGroup(apiVersion),
        resource: plural,
        subresource,
        namespace: namespaced ? namespace : undefined,
      };
      return (
        (await isAllowed(cluster, scope)) || (name !== undefined && isAllowed(cluster, { ...scope, name }))
      );
    }),
  );
  return permissions.filter((_, index) => !allowed[index]);
}

export async function whoAmI(cluster: Cluster): Promise<string> {
  const result = review(cluster, 'authentication.k8s.io/v1', 'SelfSubjectReview');
  return textAt(await ignoreStatus([403, 404], result), ['status', 'userInfo', 'username']) ?? 'unknown';
}

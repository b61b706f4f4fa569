import { listAt, textAt } from '../../../src/lib/json.ts';
import type { Api } from './client.ts';
import { apiVersionOf, collectionPath } from './paths.ts';

/** The least of an add-on's API: no schema. Every test sees it, so it is left installed. */
export async function installKind(api: Api, kind: string, subresources?: object): Promise<void> {
  const [group, version] = apiVersionOf(kind).split('/');
  const plural = collectionPath(kind).split('/').at(-1);
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const name = `${plural}.${group}`;
  await api.apply({
    kind: 'CustomResourceDefinition',
    metadata: { name, annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in for tests' } },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema, subresources }],
    },
  });
  await api.until('CustomResourceDefinition', name, (definition) =>
    listAt(definition, ['status', 'conditions']).some(
      (condition) =>
        textAt(condition, ['type']) === 'Established' && textAt(condition, ['status']) === 'True',
    ),
  );
}

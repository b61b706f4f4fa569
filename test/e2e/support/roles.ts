import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';

const PAGE = readFileSync(new URL('../../../docs/reference/permissions.md', import.meta.url), 'utf8');

/** What the roles under a heading of the page grant, one verb on one resource at a time. */
export function grantsOf(heading) {
  const section = PAGE.split(/^## /m).find((text) => text.startsWith(`${heading}\n`));
  const roles = parseAllDocuments(/```yaml\n([^]*?)```/.exec(section)[1]).map((document) => document.toJS());
  return roles.flatMap(({ kind, rules }) =>
    rules.flatMap(({ apiGroups, resources, verbs }) =>
      resources.flatMap((resource) => verbs.map((verb) => ({ kind, apiGroups, resource, verb }))),
    ),
  );
}

export function userWith(lab, grants) {
  const rulesOf = (wanted) =>
    grants
      .filter(({ kind }) => kind === wanted)
      .map(({ apiGroups, resource, verb }) => ({ apiGroups, resources: [resource], verbs: [verb] }));
  return lab.identity({ rules: rulesOf('Role'), clusterRules: rulesOf('ClusterRole') });
}

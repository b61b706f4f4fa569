// Flux and envsubst fill in `${VAR}` on the way to the cluster, so a repository's files are not what was applied.
import { kindName } from '../../kube/objects/kinds.ts';
import { containersOf } from '../../kube/objects/pods.ts';
import { claimTemplateNamed } from '../../kube/objects/statefulsets.ts';
import type { KubeObject, Workload } from '../../kube/objects/types.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { isRecord, textAt, valueAt } from '../../lib/json.ts';
import { groupBy } from '../../lib/lists.ts';
import { script, shell } from '../../lib/shell.ts';
import { renamedClaims } from '../../planning/conversion/types.ts';
import type { Dependencies } from './dependencies.ts';
import type { Draft } from './draft.ts';

const VARIABLE = /\$\{(\w+)(?:[^\w${}][^${}]*)?\}/;

/** Whether `live` is these parts, in order, with anything between them. */
function fills(live: string, parts: string[]): boolean {
  const first = parts[0] ?? '';
  const last = parts.at(-1) ?? '';
  let position = first.length;
  for (const part of parts.slice(1, -1)) {
    const found = live.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return live.startsWith(first) && live.endsWith(last) && position <= live.length - last.length;
}

/**
 * The `${VAR}` names in `wanted` for which `live` has a filled-in value. A variable that also appears literally in
 * `live` is left out: the application expands that one itself.
 */
export function unfilledVariables(wanted: unknown, live: unknown): string[] {
  if (Array.isArray(wanted) && Array.isArray(live)) {
    const byName = groupBy<unknown>(live, (item) => [textAt(item, ['name']) ?? []].flat());
    return wanted.flatMap((item, index) => {
      const name = textAt(item, ['name']);
      return unfilledVariables(item, name && !VARIABLE.test(name) ? byName.get(name)?.[0] : live[index]);
    });
  }
  if (isRecord(wanted))
    return Object.entries(wanted).flatMap(([key, value]) => unfilledVariables(value, valueAt(live, [key])));
  if (typeof wanted !== 'string' || (typeof live !== 'string' && typeof live !== 'number')) return [];
  const text = String(live);
  const pieces = wanted.split(VARIABLE);
  const parts = pieces.filter((_, index) => index % 2 === 0);
  const names = pieces.filter((_, index) => index % 2 === 1);
  const own = new Set(text.split(VARIABLE).filter((_, index) => index % 2 === 1));
  return names.length > 0 && fills(text, parts) ? names.filter((name) => !own.has(name)) : [];
}

export function variablesFilled(
  original: Workload,
  { replacement, claims }: Draft,
  { configMaps, services }: Dependencies,
): Finding[] {
  const { template } = replacement.spec;
  // The pod's own environment variables. A script in the pod may expand these, so they need not be filled in.
  const inPod = new Set(
    containersOf(template.spec).flatMap(({ env }) => (env ?? []).map(({ name }) => name)),
  );
  const report = (object: KubeObject, found: string[]): Finding[] => {
    const names = [...new Set(found)].map((name) => `\${${name}}`);
    if (names.length === 0) return [];
    const message = `The manifests have ${names.join(', ')} where the cluster has a value, and would be applied as they are.`;
    return [
      error('variable-unfilled', kindName(object), message, [
        'Fill the variables in first, with envsubst or, under Flux:',
        script`${shell`flux build kustomization NAME --path DIR`} | ${shell`kubectl storage migrate WORKLOAD --to -`}`,
      ]),
    ];
  };
  const commandWords = containersOf(template.spec).flatMap(({ command, args }) => [command, args].flat());
  const isReadInPod = (name: string): boolean =>
    inPod.has(name) && commandWords.some((word) => word?.includes(`\${${name}}`));
  return [
    ...report(replacement, [
      ...unfilledVariables(template, original.spec.template).filter((name) => !isReadInPod(name)),
      ...renamedClaims(claims).flatMap(({ claim, template: name }) =>
        unfilledVariables(claimTemplateNamed(replacement, name)?.spec, claim.spec),
      ),
    ]),
    ...configMaps.flatMap(({ live, wanted }) =>
      report(
        live,
        unfilledVariables(wanted.data, live.data).filter((name) => !inPod.has(name)),
      ),
    ),
    ...services.flatMap(({ live, wanted }) => report(live, unfilledVariables(wanted.spec, live.spec))),
  ];
}

// What the workload of `--to` changes for the application. Variables and arguments may hold passwords, so their
// values are never shown.
import { kindName } from '../../kube/objects/kinds.ts';
import { containersOf } from '../../kube/objects/pods.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Container, KubeObject, PodTemplate, Workload } from '../../kube/objects/types.ts';
import { info, type Finding } from '../../lib/findings.ts';
import { canonical, sameJson } from '../../lib/json.ts';

type Entries = [name: string, value: unknown][];

/** Such as "env: adds A; drops B". Names only. */
function changedNames(label: string, before: Entries, after: Entries): string[] {
  const was = new Map(before);
  const will = new Map(after);
  const groups = {
    adds: [...will.keys()].filter((name) => !was.has(name)),
    drops: [...was.keys()].filter((name) => !will.has(name)),
    changes: [...will.keys()].filter((name) => was.has(name) && !sameJson(was.get(name), will.get(name))),
  };
  const parts = Object.entries(groups)
    .filter(([, names]) => names.length > 0)
    .map(([verb, names]) => `${verb} ${names.join(', ')}`);
  return parts.length > 0 ? [`${label}: ${parts.join('; ')}.`] : [];
}

function changedValue(label: string, before?: string | number, after?: string | number): string[] {
  return sameJson(before, after) ? [] : [`${label}: ${before ?? 'not set'} becomes ${after ?? 'not set'}.`];
}

/** The container's variables, without the defaults that the API server fills in and a manifest would lack. */
function variablesOf({ env }: Container): Entries {
  return (env ?? []).map(({ name, value, valueFrom }) => {
    const { fieldRef, resourceFieldRef, ...others } = valueFrom ?? {};
    return [name, [value ?? '', fieldRef?.fieldPath, resourceFieldRef?.resource, others]];
  });
}

function variableSourcesOf({ envFrom }: Container): Entries {
  return (envFrom ?? []).map(({ configMapRef, secretRef, prefix }) => [
    configMapRef ? `configmap/${configMapRef.name}` : `secret/${secretRef?.name}`,
    prefix,
  ]);
}

function mountsOf({ volumeMounts }: Container): Entries {
  return (volumeMounts ?? []).map(({ mountPath, subPath, subPathExpr, readOnly }) => [
    mountPath,
    [subPath || subPathExpr || '', readOnly ?? false],
  ]);
}

function resourceChanges(before: Container, after: Container): string[] {
  return (['requests', 'limits'] as const).flatMap((field) => {
    const was = before.resources?.[field] ?? {};
    const will = after.resources?.[field] ?? {};
    const amount = (text: string | undefined): number => quantity(String(text ?? 0));
    return Object.keys({ ...was, ...will })
      .filter((name) => amount(was[name]) !== amount(will[name]))
      .flatMap((name) => changedValue(`${field}.${name}`, was[name], will[name]));
  });
}

function containerChanges(before: Container, after: Container): string[] {
  const commandOf = ({ command, args }: Container): string => canonical([command ?? [], args ?? []]);
  return [
    ...changedValue('image', before.image, after.image),
    ...(commandOf(before) === commandOf(after) ? [] : ['command or args: changes.']),
    ...changedNames('env', variablesOf(before), variablesOf(after)),
    ...changedNames('envFrom', variableSourcesOf(before), variableSourcesOf(after)),
    ...resourceChanges(before, after),
    ...changedNames('mounts', mountsOf(before), mountsOf(after)),
    ...changedValue('runAsUser', before.securityContext?.runAsUser, after.securityContext?.runAsUser),
  ];
}

function podChanges(before: PodTemplate, after: PodTemplate): string[] {
  const labelsOf = ({ metadata }: PodTemplate): Entries => Object.entries(metadata?.labels ?? {});
  const namesOf = ({ spec }: PodTemplate): Entries => containersOf(spec).map(({ name }) => [name, null]);
  const accountOf = ({ spec }: PodTemplate): string => spec.serviceAccountName || 'default';
  return [
    ...changedNames('labels', labelsOf(before), labelsOf(after)),
    ...changedNames('containers', namesOf(before), namesOf(after)),
    ...changedValue('serviceAccountName', accountOf(before), accountOf(after)),
    ...(['runAsUser', 'fsGroup'] as const).flatMap((field) =>
      changedValue(field, before.spec.securityContext?.[field], after.spec.securityContext?.[field]),
    ),
  ];
}

/** Pairs old and new containers by name. If exactly one on each side is unmatched, it is taken to be renamed. */
function containerPairs(before: PodTemplate, after: PodTemplate): [Container, Container][] {
  return (['initContainers', 'containers'] as const).flatMap((field) => {
    const old = before.spec[field] ?? [];
    const fresh = after.spec[field] ?? [];
    const onlyIn = (some: Container[], others: Container[]): Container[] =>
      some.filter(({ name }) => !others.some((other) => other.name === name));
    const dropped = onlyIn(old, fresh);
    const added = onlyIn(fresh, old);
    const renamed = dropped.length === 1 && added.length === 1 ? dropped[0] : undefined;
    return fresh.flatMap((container): [Container, Container][] => {
      const counterpart = old.find(({ name }) => name === container.name) ?? renamed;
      return counterpart ? [[counterpart, container]] : [];
    });
  });
}

function notes(object: KubeObject, subject: string, changes: string[]): Finding[] {
  return changes.map((change) => info('application-changes', kindName(object), `${subject}${change}`));
}

export function applicationChanges(original: Workload, replacement: Workload): Finding[] {
  const before = original.spec.template;
  const after = replacement.spec.template;
  return [
    ...notes(replacement, "The pod's ", podChanges(before, after)),
    ...containerPairs(before, after).flatMap(([old, fresh]) =>
      notes(replacement, `Container ${fresh.name}, `, containerChanges(old, fresh)),
    ),
  ];
}

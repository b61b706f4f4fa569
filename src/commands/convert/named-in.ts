import type { KubeObject } from '../../kube/objects/types.ts';
import { isRecord, listAt, textAt, valueAt } from '../../lib/json.ts';

/** An object that a command or an RBAC rule names. */
export interface Named {
  kind: 'Deployment' | 'PersistentVolumeClaim';
  name: string;
  /** The namespace that the command gives, if it gives one. */
  namespace?: string;
}

const TYPE = String.raw`(?:(deploy(?:ments?)?)(?:(?:\.v1)?\.apps)?|pvc|persistentvolumeclaims?)`;
const NAME = String.raw`[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?`;
const WITH_SLASH = new RegExp(String.raw`(?<![\w.-])${TYPE}/(${NAME})(?![\w$-])`, 'gi');
/** In `deployment --replicas=0 web worker`, any of the words after the type may be a name. */
const WITH_SPACE = new RegExp(String.raw`(?<!\S)${TYPE}\s(.*)`, 'i');
const NAMESPACE_FLAG = /(?<!\S)(?:-n|--namespace)[=\s]+(\S+)/;
const NAMESPACE_IN_URL = /\/namespaces\/([^/\s]+)/;
const VARIABLE = /\$(?:\((\w+)\)|\{(\w+)\}|(\w+))/g;
/** No name is longer, so a longer value is not worth substituting. */
const MAX_VALUE = 253;

const KIND_OF_RESOURCE = new Map<string | undefined, Named['kind']>([
  ['deployments', 'Deployment'],
  ['persistentvolumeclaims', 'PersistentVolumeClaim'],
]);

function textsAt(value: unknown, path: string[]): string[] {
  return listAt(value, path).filter((item) => typeof item === 'string');
}

function namedInCommand(command: string): Named[] {
  const given = (NAMESPACE_FLAG.exec(command) ?? NAMESPACE_IN_URL.exec(command))?.[1];
  const namespace = given?.includes('$') ? undefined : given;
  const named = (deployment: string | undefined, name: string): Named => ({
    kind: deployment ? 'Deployment' : 'PersistentVolumeClaim',
    name,
    namespace,
  });
  const [, type, rest = ''] = WITH_SPACE.exec(command.replace(NAMESPACE_FLAG, '')) ?? [];
  const words = rest.split(/\s+/).filter((word) => /^[a-z0-9]/.test(word));
  return [
    ...[...command.matchAll(WITH_SLASH)].map(([, deployment, name = '']) => named(deployment, name)),
    ...words.map((word) => named(type, word)),
  ];
}

function namedInScript(script: string): Named[] {
  return script
    .replaceAll('\\\n', ' ')
    .replace(/["']/g, '')
    .split(/[\n;&|()`]/)
    .flatMap(namedInCommand);
}

/** Looks at any depth, because custom resources hold containers too, and probes and hooks have commands of their own. */
function namedInContainers(value: unknown): Named[] {
  if (Array.isArray(value)) return value.flatMap(namedInContainers);
  if (!isRecord(value)) return [];
  const env = new Map(listAt(value, ['env']).map((one) => [textAt(one, ['name']), textAt(one, ['value'])]));
  const command = [...textsAt(value, ['command']), ...textsAt(value, ['args'])]
    .join(' ')
    .replace(VARIABLE, (written, inParentheses?: string, inBraces?: string, bare?: string) => {
      const known = env.get(inParentheses ?? inBraces ?? bare);
      return known !== undefined && known.length <= MAX_VALUE ? known : written;
    });
  return [
    ...[command, ...env.values()].flatMap((script) => (script ? namedInScript(script) : [])),
    ...Object.values(value).flatMap(namedInContainers),
  ];
}

function namedInRule(rule: unknown): Named[] {
  return textsAt(rule, ['resources']).flatMap((resource) => {
    const kind = KIND_OF_RESOURCE.get(resource.split('/')[0]);
    return kind ? textsAt(rule, ['resourceNames']).map((name) => ({ kind, name })) : [];
  });
}

/** The Deployments and claims that an object names in its commands, variables, scripts or RBAC rules. */
export function namedIn(object: KubeObject): Named[] {
  if (object.kind === 'Role' || object.kind === 'ClusterRole')
    return listAt(object, ['rules']).flatMap(namedInRule);
  if (object.kind !== 'ConfigMap') return namedInContainers(valueAt(object, ['spec']));
  const data = valueAt(object, ['data']);
  // A ConfigMap may hold any text, so only a value that runs kubectl counts as a script.
  return Object.values(isRecord(data) ? data : {}).flatMap((text) =>
    typeof text === 'string' && text.includes('kubectl') ? namedInScript(text) : [],
  );
}

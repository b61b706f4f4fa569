import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf } from '../../kube/objects/kinds.ts';
import { referencesOf } from '../../kube/objects/pod-references.ts';
import type { KubeObject, ObjectsByKind, Service, Workload } from '../../kube/objects/types.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { listAt, textAt, valueAt } from '../../lib/json.ts';
import { shell } from '../../lib/shell.ts';
import { configChanges, servicesOf, type Dependencies } from './dependencies.ts';
import type { Pair } from './manifests.ts';

type Secret = ObjectsByKind['Secret'];

function differingKeys({ live, wanted }: Pair<Secret>): string[] {
  const bytes = new Map([
    ...Object.entries(wanted.data ?? {}).map(
      ([key, text]) => [key, Buffer.from(String(text ?? ''), 'base64')] as const,
    ),
    ...Object.entries(wanted.stringData ?? {}).map(
      ([key, text]) => [key, Buffer.from(String(text ?? ''))] as const,
    ),
  ]);
  return [...bytes]
    .filter(([key, value]) => value.toString('base64') !== textAt(live, ['data', key]))
    .map(([key]) => key);
}

/**
 * Live Secrets are never overwritten: the chart may have generated a new password, while the data needs the old one.
 */
function secretsKept({ existing }: Dependencies): Finding[] {
  return existing
    .filter(({ live }) => live.kind === 'Secret')
    .flatMap((pair) => {
      const keys = differingKeys(pair);
      if (keys.length === 0) return [];
      const message = `The manifests have other values for ${keys.join(', ')}. The live Secret is kept, and the new pod starts with it; the next upgrade or sync may overwrite it.`;
      const fix = 'Check that the new values are meant. A chart makes up passwords that it is not given.';
      return warning('secret-differs', kindName(pair.live), message, fix);
    });
}

function configMapsChange({ configMaps }: Dependencies): Finding[] {
  return configMaps.map((pair) => {
    const object = kindName(pair.live);
    const keys = configChanges(pair)
      .map(([[, key]]) => key)
      .join(', ');
    if (pair.otherReaders.length === 0)
      return info('application-changes', object, `These keys change during the downtime: ${keys}.`);
    const readers = pair.otherReaders.map(kindName).join(', ');
    const message = `The manifests change ${keys}, but it is also read by ${readers}. It is left as it is, so the new pod starts on the old settings.`;
    return warning('config-shared', object, message, 'If the new pod needs the change, apply it first.');
  });
}

function configLeftToUpgrade({ unnamed }: Dependencies): Finding[] {
  const [first] = unnamed;
  if (!first) return [];
  const message = `The manifests add or change ${unnamed.map(kindName).join(', ')}, which no pod names. If the application or a sidecar reads that from the API, it starts on the old settings.`;
  return [warning('config-unnamed', kindName(first), message, 'Upgrade or sync right after the migration.')];
}

/** The kubelet does not start a pod that asks for a key which is not there. */
function keysExist({ existing, configMaps }: Dependencies, { spec }: Workload): Finding[] {
  const replaced = configMaps.filter(({ otherReaders }) => otherReaders.length === 0).map(({ live }) => live);
  const required = referencesOf(spec.template.spec).filter(({ optional }) => !optional);
  return existing
    .filter(({ live }) => !replaced.includes(live))
    .flatMap(({ live }) => {
      const keys = required.filter((one) => kindName(one) === kindName(live)).flatMap((one) => one.keys);
      const absent = [...new Set(keys)].filter((key) =>
        ['data', 'binaryData'].every((field) => valueAt(live, [field, key]) === undefined),
      );
      if (absent.length === 0) return [];
      const message = `It lacks ${absent.join(', ')}, which the new pod needs.`;
      const fix = ['Add that first:', shell`kubectl edit ${kubectlArgs(live)}`];
      return error('reference-missing', kindName(live), message, fix);
    });
}

function notCompared({ unread }: Dependencies): Finding[] {
  const message = 'You may not read it, so it was not compared with the manifests, and is left as it is.';
  return unread
    .filter(({ kind }) => kind !== 'ServiceAccount')
    .map((object) => warning('not-compared', kindName(object), message));
}

/** Warns that a new ServiceAccount has no role bindings yet. The migration grants no permissions; the upgrade does. */
function accountsLackRoles({ missing }: Dependencies, manifests: KubeObject[]): Finding[] {
  return missing
    .filter(({ kind }) => kind === 'ServiceAccount')
    .flatMap((account) => {
      const isAccount = (subject: unknown): boolean =>
        textAt(subject, ['kind']) === account.kind && textAt(subject, ['name']) === refOf(account).name;
      const bindings = manifests.filter((object) => listAt(object, ['subjects']).some(isAccount));
      if (bindings.length === 0) return [];
      const message = `It is created without ${bindings.map(kindName).join(', ')}, so the new pod lacks those rights until the upgrade or sync.`;
      return warning(
        'roles-missing',
        kindName(account),
        message,
        'If it needs them to start, apply them first.',
      );
    });
}

function portsStay({ live, wanted }: Pair<Service>, { spec }: Workload): Finding[] {
  const declared = spec.template.spec.containers.flatMap(({ ports }) => ports ?? []);
  const numberOf = ({ port, targetPort }: NonNullable<Service['spec']['ports']>[number]): unknown =>
    typeof targetPort === 'string'
      ? declared.find(({ name }) => name === targetPort)?.containerPort
      : (targetPort ?? port);
  const reached = new Set((live.spec.ports ?? []).map(numberOf));
  const unreached = (wanted.spec.ports ?? []).filter((port) => !reached.has(numberOf(port)));
  if (unreached.length === 0) return [];
  const ports = unreached.map(({ port, targetPort }) => targetPort ?? port).join(', ');
  const message = `It does not lead to port ${ports} of the new pod until the upgrade or sync.`;
  return [warning('service-ports', kindName(live), message, 'Upgrade or sync right after the migration.')];
}

function claimsStartEmpty({ newClaims }: Dependencies): Finding[] {
  const message = 'No old claim goes to it, so it is created empty. A rollback keeps it.';
  const fix = 'If one should, say which with --template VOLUME=NAME.';
  return newClaims.map((claim) => warning('claim-empty', kindName(claim), message, fix));
}

export function checkDependencies(
  state: ClusterState,
  manifests: KubeObject[],
  replacement: Workload,
  dependencies: Dependencies,
): Finding[] {
  return [
    ...secretsKept(dependencies),
    ...configMapsChange(dependencies),
    ...configLeftToUpgrade(dependencies),
    ...keysExist(dependencies, replacement),
    ...notCompared(dependencies),
    ...accountsLackRoles(dependencies, manifests),
    ...claimsStartEmpty(dependencies),
    ...servicesOf(state, manifests, replacement)
      .filter(({ live }) => !dependencies.replacedServices.some((one) => one.live === live))
      .flatMap((pair) => portsStay(pair, replacement)),
  ];
}

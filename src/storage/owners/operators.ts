// The operators that document a pause, and where their resources describe a StatefulSet's claim templates.
import { controllerOf } from '../../kube/objects/jobs.ts';
import { apiGroup, KINDS, ref, type Ref, kubectlArgs } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { ClaimTemplate, KubeObject, OwnerReference, StatefulSet } from '../../kube/objects/types.ts';
import { listAt, type Path, sameJson, textAt, valueAt } from '../../lib/json.ts';
import { type Invocation, shell } from '../../lib/shell.ts';

/** A field of an operator's resource, and the value that it needs. Undefined means that it must be absent. */
export interface Setting {
  path: Path;
  value: unknown;
}

interface Operator {
  product: string;
  /** The field that pauses it, and the value to set. */
  pause: [Path, unknown];
  /** An annotation that is set to "true" as well, for the versions that know only that. */
  newerPause?: string;
  /** Absent if the operator does not say. */
  hasSeenPause?: (resource: KubeObject) => boolean;
  /** It accepts no change of a claim template but a larger size. */
  onlyGrows?: boolean;
  /** Its webhook denies every write to the resource while that asks for less than the StatefulSet has. */
  deniesWritesMeanwhile?: boolean;
  /** Where the resource has the size of this claim template. */
  sizeAt: (resource: KubeObject, statefulSet: string, template: string) => Path | undefined;
  /** Where it has the template's whole spec, if it has. */
  specAt?: Path;
}

const SIZE = ['resources', 'requests', 'storage'];
const PROMETHEUS_SPEC = ['spec', 'storage', 'volumeClaimTemplate', 'spec'];

const PROMETHEUS: Operator = {
  product: 'Prometheus Operator',
  pause: [['spec', 'paused'], true],
  hasSeenPause: (resource) => valueAt(resource, ['status', 'paused']) === true,
  sizeAt: () => [...PROMETHEUS_SPEC, ...SIZE],
  specAt: PROMETHEUS_SPEC,
};

/** The path of the first item of a list that passes the test. */
function itemAt(resource: KubeObject, list: Path, test: (item: unknown) => boolean): Path | undefined {
  const index = listAt(resource, list).findIndex(test);
  return index < 0 ? undefined : [...list, index];
}

const ECK: Operator = {
  product: 'ECK',
  pause: [['metadata', 'annotations', 'eck.k8s.elastic.co/managed'], 'false'],
  newerPause: 'eck.k8s.elastic.co/pause-orchestration',
  deniesWritesMeanwhile: true,
  onlyGrows: true,
  sizeAt(resource, statefulSet, template) {
    const isOwn = (one: unknown): boolean =>
      `${resource.metadata.name}-es-${textAt(one, ['name'])}` === statefulSet;
    const nodeSet = itemAt(resource, ['spec', 'nodeSets'], isOwn);
    const isNamed = (one: unknown): boolean => textAt(one, ['metadata', 'name']) === template;
    const claim = nodeSet && itemAt(resource, [...nodeSet, 'volumeClaimTemplates'], isNamed);
    return claim && [...claim, 'spec', ...SIZE];
  },
};

/** Only old versions of Strimzi make StatefulSets. */
const STRIMZI: Operator = {
  product: 'Strimzi',
  pause: [['metadata', 'annotations', 'strimzi.io/pause-reconciliation'], 'true'],
  hasSeenPause: (resource) =>
    listAt(resource, ['status', 'conditions']).some(
      (one) => textAt(one, ['type']) === 'ReconciliationPaused' && textAt(one, ['status']) === 'True',
    ),
  onlyGrows: true,
  sizeAt(resource, statefulSet, template) {
    const storage = ['spec', statefulSet.slice(resource.metadata.name.length + 1), 'storage'];
    const isNamed = (one: unknown): boolean => `data-${Number(valueAt(one, ['id']))}` === template;
    const isJbod = textAt(resource, [...storage, 'type']) === 'jbod';
    const disk = isJbod ? itemAt(resource, [...storage, 'volumes'], isNamed) : storage;
    return disk && [...disk, 'size'];
  },
};

const OPERATORS = {
  Alertmanager: PROMETHEUS,
  Elasticsearch: ECK,
  Kafka: STRIMZI,
  Prometheus: PROMETHEUS,
  PrometheusAgent: PROMETHEUS,
  ThanosRuler: PROMETHEUS,
};

type OperatorKind = keyof typeof OPERATORS;

function isOperatorKind(kind: string): kind is OperatorKind {
  return Object.hasOwn(OPERATORS, kind);
}

/** The operator that reconciles resources of this kind, if it is one that we can pause. */
export function operatorFor({ kind }: { kind: string }): Operator | undefined {
  return isOperatorKind(kind) ? OPERATORS[kind] : undefined;
}

function isOfKnownOperator({ kind, apiVersion }: OwnerReference): boolean {
  return isOperatorKind(kind) && apiGroup(apiVersion) === apiGroup(KINDS[kind].apiVersion);
}

/** The resource of the operator that manages the workload. Strimzi does not mark its resource as the controller. */
export function operatingOwnerOf(workload: KubeObject): OwnerReference | undefined {
  return workload.metadata.ownerReferences?.find(isOfKnownOperator) ?? controllerOf(workload);
}

/** The same resource, if we can pause its operator. */
export function pausableOwnerOf({ metadata }: KubeObject): Ref<OperatorKind> | undefined {
  const owner = metadata.ownerReferences?.find(isOfKnownOperator);
  return owner && ref(owner.kind as OperatorKind, owner.name, metadata.namespace);
}

/** Whether the workload's operator accepts no change of a claim template but a larger size. */
export function templatesOnlyGrow(workload: KubeObject): boolean {
  const owner = pausableOwnerOf(workload);
  return owner !== undefined && operatorFor(owner)?.onlyGrows === true;
}

/** The fields besides the size that `move` and `modify` change or drop. */
const SPEC_FIELDS = [
  'storageClassName',
  'accessModes',
  'volumeAttributesClassName',
  'selector',
  'volumeName',
];

function specSettings(resource: KubeObject, specAt: Path, { spec }: ClaimTemplate): Setting[] {
  return SPEC_FIELDS.flatMap((field) => {
    const path = [...specAt, field];
    const value = valueAt(spec, [field]);
    const asked = valueAt(resource, path) ?? (field === 'accessModes' ? ['ReadWriteOnce'] : undefined);
    return sameJson(asked, value) ? [] : { path, value };
  });
}

/** Where the resource has the size of this claim template. Undefined if the template is the operator's default. */
export function sizeFieldOf(
  resource: KubeObject,
  statefulSet: string,
  { metadata }: ClaimTemplate,
): Path | undefined {
  const path = operatorFor(resource)?.sizeAt(resource, statefulSet, metadata?.name ?? '');
  return path && valueAt(resource, path) !== undefined ? path : undefined;
}

/** What must change in the resource, so that its operator would make the claim templates that the StatefulSet has. */
export function settingsToChange(resource: KubeObject, { metadata, spec }: StatefulSet): Setting[] {
  const specAt = operatorFor(resource)?.specAt;
  return (spec.volumeClaimTemplates ?? []).flatMap((template) => {
    const path = sizeFieldOf(resource, metadata.name, template);
    const value = textAt(template.spec, SIZE);
    if (!path) return [];
    const isSameSize = quantity(String(valueAt(resource, path))) === quantity(value);
    return [
      ...(isSameSize ? [] : [{ path, value }]),
      ...(specAt ? specSettings(resource, specAt, template) : []),
    ];
  });
}

/** Such as "set spec.nodeSets[0].size to 2Gi". */
export function settingsInWords(settings: Setting[]): string {
  const clauses = settings.map(({ path, value }) => {
    const field = path
      .map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`))
      .join('')
      .slice(1);
    if (value === undefined) return `remove ${field}`;
    return `set ${field} to ${typeof value === 'string' ? value : JSON.stringify(value)}`;
  });
  return clauses.join(' and ');
}

export function settingsCommand(resource: KubeObject, settings: Setting[]): Invocation {
  const operations = settings.map(({ path, value }) => ({
    op: value === undefined ? 'remove' : 'add',
    path: `/${path.join('/')}`,
    value,
  }));
  return shell`kubectl patch ${kubectlArgs(resource)} --type=json -p ${JSON.stringify(operations)}`;
}

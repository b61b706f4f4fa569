import { distance } from 'fastest-levenshtein';
import * as z from 'zod/mini';
import { array, object, optional } from 'zod/mini';
import { hideValues } from '../kube/objects/hiding.ts';
import { apiGroup, isKind, KINDS, type Kind } from '../kube/objects/kinds.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { KubeObject, ObjectsByKind } from '../kube/objects/types.ts';
import { isRecord, valueAt, type Path } from '../lib/json.ts';

// These schemas cover only the fields that we read. The rest pass through, for the API server to validate.

const text = z.string();
const name = text.check(z.refine((value) => value !== '' && !value.includes('{{'), 'a name'));
const count = z.number().check(z.refine((value) => Number.isInteger(value) && value >= 0, 'a whole number'));
const size = z.custom(
  (value) => typeof value !== 'object' && quantity(value as string) > 0,
  'a size like 10Gi',
);
const fields = (shape: Record<string, z.ZodMiniType>): z.ZodMiniType => z.partial(object(shape));
const labels = z.record(text, text);
const marks = { labels: optional(labels), annotations: optional(labels) };
const metadata = object({
  name,
  namespace: optional(text),
  ...marks,
  ownerReferences: optional(array(object({ kind: text, name }))),
});
const selector = fields({
  matchLabels: labels,
  matchExpressions: array(object({ key: text, operator: text, values: optional(array(text)) })),
});
const container = fields({
  volumeMounts: array(object({ name, mountPath: text, subPath: optional(text) })),
  volumeDevices: array(object({ name, devicePath: text })),
  env: array(object({})),
  envFrom: array(object({})),
});
const claimSource = object({ claimName: name, readOnly: optional(z.boolean()) });
const podSpec = object({
  containers: array(container),
  initContainers: optional(array(container)),
  volumes: optional(array(object({ name, persistentVolumeClaim: optional(claimSource) }))),
  imagePullSecrets: optional(array(object({}))),
  schedulingGates: optional(array(object({}))),
  hostname: optional(text),
  subdomain: optional(text),
});
const claimSpec = object({
  accessModes: array(text),
  resources: object({ requests: object({ storage: size }) }),
  storageClassName: optional(text),
  volumeName: optional(text),
  volumeMode: optional(text),
  selector: optional(selector),
});
const workload = {
  replicas: optional(count),
  minReadySeconds: optional(count),
  revisionHistoryLimit: optional(count),
  selector,
  template: object({ metadata: optional(object(marks)), spec: podSpec }),
};
const target = object({ name, kind: optional(text) });

const SPECS: Partial<Record<Kind, z.ZodMiniType>> = {
  Deployment: object(workload),
  StatefulSet: object({
    ...workload,
    serviceName: optional(text),
    volumeClaimTemplates: optional(array(object({ metadata, spec: claimSpec }))),
  }),
  DaemonSet: object({ selector: optional(selector), template: workload.template }),
  CronJob: object({ jobTemplate: object({ spec: object({ template: workload.template }) }) }),
  PersistentVolumeClaim: claimSpec,
  PersistentVolume: fields({
    claimRef: fields({ name: text, namespace: text }),
    storageClassName: text,
    accessModes: array(text),
  }),
  Service: fields({ selector: labels, clusterIP: text, ports: array(object({})) }),
  HorizontalPodAutoscaler: object({ scaleTargetRef: target, maxReplicas: count }),
  VerticalPodAutoscaler: object({ targetRef: target }),
  ScaledObject: object({ scaleTargetRef: target, maxReplicaCount: optional(count) }),
};
const SHAPES = new Map(Object.entries(SPECS).map(([kind, spec]) => [kind, object({ metadata, spec })]));
/** Before apps/v1, the selector could be left out. */
const BETA_WORKLOAD = object({ metadata, spec: object({ ...workload, selector: optional(selector) }) });
const ANY_OBJECT = object({ apiVersion: name, kind: name, metadata: optional(z.partial(metadata)) });

/** Compares the API group too, because other groups reuse kind names: Knative has a Service. */
export function hasKind<K extends Kind>(value: KubeObject, kind: K): value is ObjectsByKind[K] {
  if (value.kind !== kind) return false;
  const group = apiGroup(value.apiVersion);
  // The group of a custom resource always has a dot. A Deployment whose group has none is therefore the built-in kind,
  // with an old or mistyped apiVersion.
  return group === apiGroup(KINDS[kind].apiVersion) || (kind === 'Deployment' && !group.includes('.'));
}

/** To the API server, a field that is null is absent. */
function dropNulls(value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  for (const [key, field] of Object.entries(value)) {
    if (field === null && isRecord(value)) delete value[key];
    else dropNulls(field);
  }
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

export function describeValue(value: unknown): string {
  if (value === null) return 'empty';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  return JSON.stringify(value).slice(0, 60);
}

export interface ShapeProblem {
  path: Path;
  message: string;
  next: string[];
}

function problemWith(value: object, shape: z.ZodMiniType): ShapeProblem | undefined {
  const issue = shape.safeParse(value).error?.issues[0];
  if (!issue) return undefined;
  const path = issue.path as Path;
  const field = path
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`))
    .join('')
    .slice(1);
  const found = valueAt(value, path);
  if (found === undefined) {
    const next =
      field === 'spec.selector' ? ['If a kustomization supplies it, pass that to convert -k.'] : [];
    return { path, message: `${field} is missing.`, next };
  }
  const expected = issue.code === 'invalid_type' ? TYPE_NAMES[issue.expected] : issue.message;
  const mayBePassword = typeof found !== 'object' && hideValues(found, path).hidden.length > 0;
  const message = `${field} must be ${expected}, but it is ${mayBePassword ? TYPE_NAMES[typeof found] : describeValue(found)}.`;
  if (typeof found === 'string' && /\{\{|\$[{(A-Z]/.test(found)) {
    return { path, message, next: ['It looks like a template that has not been rendered. Render it first.'] };
  }
  const needsQuotes = expected === 'text' && typeof found !== 'object';
  return { path, message, next: needsQuotes ? ['Put it in quotes.'] : [] };
}

/** Catches a mistyped kind, whose object would otherwise be skipped silently. */
function misspelling({ apiVersion, kind }: KubeObject): ShapeProblem | undefined {
  if (SHAPES.has(kind) || apiGroup(apiVersion).includes('.')) return undefined;
  const letters = kind.normalize('NFKC').toLowerCase();
  const meant = Object.keys(SPECS).find((known) => distance(known.toLowerCase(), letters) <= 2);
  if (!meant) return undefined;
  return { path: ['kind'], message: 'Kubernetes has no such kind.', next: [`Did you mean ${meant}?`] };
}

/** The first field that does not fit the object's type. Also removes nulls, in place, from the kinds that we read. */
export function validateShape(value: Record<string, unknown>): ShapeProblem | undefined {
  if (value.metadata === null) delete value.metadata;
  dropNulls(value.metadata);
  const problem = problemWith(value, ANY_OBJECT);
  if (problem) return problem;
  const known = value as unknown as KubeObject;
  const shape = SHAPES.get(known.kind);
  if (!shape || !isKind(known.kind) || !hasKind(known, known.kind)) return misspelling(known);
  dropNulls(value);
  const beta = known.kind === 'Deployment' && known.apiVersion !== KINDS.Deployment.apiVersion;
  return problemWith(value, beta ? BETA_WORKLOAD : shape);
}

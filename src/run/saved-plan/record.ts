import { scryptSync } from 'node:crypto';
import { STAMPS } from '../../bookkeeping/stamp.ts';
import { kindName, refOf, sameRef } from '../../kube/objects/kinds.ts';
import { LAST_APPLIED, withLabels } from '../../kube/objects/metadata.ts';
import { RESTARTED_AT } from '../../kube/objects/statefulsets.ts';
import type { StatefulSet } from '../../kube/objects/types.ts';
import { SELECTED_NODE } from '../../kube/objects/volumes.ts';
import type { Finding, Severity } from '../../messages/findings.ts';
import { manifestsCreated } from '../../plan/objects.ts';
import type { Mount } from '../../plan/plan.ts';
import type { SavedOperation } from '../../plan/saved.ts';
import { canonical, isRecord, sameJson } from '../../plumbing/json.ts';
import { reportOfPlan } from '../report.ts';
import type { PreparedOperation } from '../prepared-operation.ts';

const HIDDEN = '(hidden)';

/** The names of temporary claims are made from a volume's version, which any new attachment changes. */
function withStableNames<T>(value: T): T {
  return JSON.parse(JSON.stringify(value).replace(/-(new|old)-[0-9a-f]{8}\b/g, '-$1-HASH')) as T;
}

/** Leaves out what a restart changes, and our own bookkeeping. Hides each value that may be a password. */
function published(value: unknown, hide: (secret: unknown) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => published(item, hide));
  if (!isRecord(value)) return value;
  const hideEach = (values: object): object =>
    Object.fromEntries(Object.entries(values).map(([key, secret]) => [key, hide(secret)]));
  const fields = Object.entries(value).flatMap(([key, inner]): [string, unknown][] => {
    if ([RESTARTED_AT, SELECTED_NODE, LAST_APPLIED, STAMPS, 'managedFields'].includes(key)) return [];
    if (value.kind === 'Secret' && /^(data|stringData)$/.test(key) && isRecord(inner))
      return [[key, hideEach(inner)]];
    if (key === 'env' && Array.isArray(inner))
      return [
        [
          key,
          inner.map((one: unknown) =>
            isRecord(one) && one.value ? { ...one, value: hide(one.value) } : one,
          ),
        ],
      ];
    const shown = published(inner, hide);
    return shown === undefined || (key === 'annotations' && sameJson(shown, {})) ? [] : [[key, shown]];
  });
  return Object.fromEntries(fields);
}

/** A StatefulSet that is created again is saved anew just before it is deleted, so only the fields that change are planned. */
function objectsOf({ runPlan, objects, labels }: PreparedOperation): unknown[] {
  const orphanings = runPlan.steps.filter((step) => step.action === 'delete').filter(({ orphan }) => orphan);
  return manifestsCreated(runPlan.pending, objects).map((object) => {
    const orphaning = orphanings.find((step) => sameRef(step.object, refOf(object)));
    if (!orphaning) return withLabels(object, labels);
    const { kind, metadata, spec } = object as StatefulSet;
    const fields = orphaning.changes ?? ['volumeClaimTemplates'];
    return {
      kind,
      metadata: { name: metadata.name },
      spec: Object.fromEntries(fields.map((field) => [field, spec[field]])),
    };
  });
}

function editsOf({ runPlan }: PreparedOperation): unknown[] {
  return runPlan.pending.flatMap((step) =>
    step.action === 'edit'
      ? {
          object: kindName(step.object),
          sets: Object.fromEntries(step.changes.map(({ path, to }) => [path.join('.'), to])),
        }
      : [],
  );
}

function describeMount({ claim = 'no claim', volume, size, policy }: Mount): string {
  return `${claim} on ${volume} (${size}, ${policy})`;
}

/** An operation as a saved plan has it; undefined if it has nothing to do. `salt` is the plan's id. */
export function recordOf(operation: PreparedOperation, salt: string): SavedOperation | undefined {
  const { namespace, subject, title, status, findings, steps, volumes } = reportOfPlan(operation);
  if (status === 'unchanged') return undefined;
  const common = { namespace, subject, title, request: operation.runPlan.plan.request };
  const having = (severity: Severity): Finding[] =>
    findings.filter((finding) => finding.severity === severity);
  if (status === 'refused')
    return { ...common, refused: having('error').map(({ object, message }) => `${object}: ${message}`) };
  const secrets: unknown[] = [];
  const hide = (secret: unknown): string => (secrets.push(secret), HIDDEN);
  const unlessEmpty = <T>(list: T[]): T[] | undefined => (list.length > 0 ? list : undefined);
  const [objects, edits] = [objectsOf(operation), editsOf(operation)].map((list) =>
    unlessEmpty(list.map((item) => published(item, hide))),
  );
  return {
    ...common,
    ...withStableNames({
      volumes: unlessEmpty(
        volumes.map(({ before, after }) => `${describeMount(before)} -> ${describeMount(after)}`),
      ),
      warnings: unlessEmpty(having('warning').map(({ id, object, message }) => ({ id, object, message }))),
      steps: steps.map(({ description, downtime }) => `${description}${downtime ? ' (downtime)' : ''}`),
      objects,
      edits,
    }),
    hidden: secrets.length > 0 ? scryptSync(canonical(secrets), salt, 16).toString('hex') : undefined,
  };
}

import { scryptSync } from 'node:crypto';
import pLimit from 'p-limit';
import { isPlaceholder } from '../../storage/placeholders.ts';
import { STAMPS } from '../../storage/stamp.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { kindName, ref, refOf, sameRef } from '../../kube/objects/kinds.ts';
import { LAST_APPLIED, withLabels } from '../../kube/objects/metadata.ts';
import { RESTARTED_AT } from '../../kube/objects/statefulsets.ts';
import type { StatefulSet } from '../../kube/objects/types.ts';
import { SELECTED_NODE } from '../../kube/objects/volumes.ts';
import type { Finding, Severity } from '../../lib/findings.ts';
import { manifestsCreated } from '../../engine/plan/objects.ts';
import type { Mount } from '../../engine/plan/plan.ts';
import type { SavedOperation, SavedPlan } from '../../engine/plan/saved.ts';
import { canonical, isRecord, sameJson } from '../../lib/json.ts';
import { groupBy } from '../../lib/lists.ts';
import { reportOfPlan } from '../report.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { hideInRecord } from './hiding.ts';
import { asVersion1, hideRestOfVersion1 } from './version-1.ts';
import { volumeIn } from '../../engine/plan/outcome.ts';

const RECORDS_AT_ONCE = 4;

/**
 * Masks the hash in the names of temporary claims. It comes from the volume's version, which any new attachment
 * changes.
 */
function withStableNames<T>(value: T): T {
  return JSON.parse(JSON.stringify(value).replace(/-(new|old|try)-[0-9a-f]{8}\b/g, '-$1-HASH')) as T;
}

/** Leaves out what a restart changes, and our own bookkeeping. */
function lasting(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(lasting);
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).flatMap(([key, inner]): [string, unknown][] => {
    if ([RESTARTED_AT, SELECTED_NODE, LAST_APPLIED, STAMPS, 'managedFields'].includes(key)) return [];
    const kept = lasting(inner);
    return kept === undefined || (key === 'annotations' && sameJson(kept, {})) ? [] : [[key, kept]];
  });
  return Object.fromEntries(fields);
}

/**
 * The objects that the operation creates. For a StatefulSet that is created again, only the fields that change are
 * recorded, because the run copies the rest from the live object just before deleting it.
 */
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

/** What is down in each outage. A workload that has no replicas is stopped too, but that is no outage. */
function outagesOf({ runPlan }: PreparedOperation): string[] {
  const stops = runPlan.pending.flatMap((step) => {
    if (step.action === 'evict') return { phase: step.phase, down: step.pod };
    return step.action === 'stop' && step.replicas !== 0 ? { phase: step.phase, down: step.workload } : [];
  });
  return [...groupBy(stops, ({ phase }) => [String(phase)]).values()].map((together) =>
    [...new Set(together.map(({ down }) => kindName(down)))].join(', '),
  );
}

/** The operation's record with nothing hidden; undefined if the operation has nothing to do. */
function wholeRecordOf(operation: PreparedOperation, version: number): SavedOperation | undefined {
  const { namespace, subject, title, status, findings, steps, volumes } = reportOfPlan(operation);
  if (status === 'unchanged') return undefined;
  const common = { namespace, subject, title, request: operation.runPlan.plan.request };
  const having = (severity: Severity): Finding[] =>
    findings.filter((finding) => finding.severity === severity);
  if (status === 'refused')
    return { ...common, refused: having('error').map(({ object, message }) => `${object}: ${message}`) };
  const unlessEmpty = <T>(list: T[]): T[] | undefined => (list.length > 0 ? list : undefined);
  return {
    ...common,
    ...(version >= 3 && {
      outages: unlessEmpty(outagesOf(operation)),
      deletesVolumes: steps.filter(({ action }) => action === 'delete-volume').length || undefined,
    }),
    volumes: unlessEmpty(
      volumes.map(({ before, after }) => `${describeMount(before)} -> ${describeMount(after)}`),
    ),
    warnings: unlessEmpty(having('warning').map(({ id, object, message }) => ({ id, object, message }))),
    steps: steps.map(({ description, downtime }) => `${description}${downtime ? ' (downtime)' : ''}`),
    objects: unlessEmpty(objectsOf(operation).map(lasting)),
    edits: unlessEmpty(editsOf(operation).map(lasting)),
  };
}

/**
 * Secret salt for the hash of the hidden values: the uids of the subject and of its first volume. The uids are random
 * and are not in the file, so someone who has only the file cannot test guesses of a password.
 */
async function keyOf(cluster: Cluster, { runPlan: { plan } }: PreparedOperation): Promise<string> {
  const volumes = plan.mounts
    .map(({ before }) => volumeIn(before))
    .filter((name) => !isPlaceholder(name))
    .map((name) => ref('PersistentVolume', name));
  const objects = await Promise.all([plan.subject, ...volumes.slice(0, 1)].map((one) => cluster.get(one)));
  return objects.map((object) => object?.metadata.uid).join();
}

/** The operation's record in the format of this saved plan; undefined if the operation has nothing to do. */
export async function recordOf(
  cluster: Cluster,
  operation: PreparedOperation,
  { id, version }: Pick<SavedPlan, 'id' | 'version'>,
): Promise<SavedOperation | undefined> {
  const whole = wholeRecordOf(operation, version);
  if (!whole || whole.refused) return whole;
  const stable = (record: SavedOperation): SavedOperation => {
    const { volumes, warnings, steps, objects, edits } = record;
    return { ...record, ...withStableNames({ volumes, warnings, steps, objects, edits }) };
  };
  if (version === 1) return hideRestOfVersion1(stable(asVersion1(whole, id)));
  const { shown, hidden } = hideInRecord(whole);
  if (hidden.length === 0) return stable(shown);
  const hash = scryptSync(canonical(withStableNames(hidden)), `${id} ${await keyOf(cluster, operation)}`, 16);
  return { ...stable(shown), hidden: hash.toString('hex') };
}

export function recordsOf(
  cluster: Cluster,
  operations: (PreparedOperation | undefined)[],
  plan: Pick<SavedPlan, 'id' | 'version'>,
): Promise<(SavedOperation | undefined)[]> {
  return pLimit(RECORDS_AT_ONCE).map(operations, (one) => one && recordOf(cluster, one, plan));
}

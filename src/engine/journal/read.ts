import { createHmac } from 'node:crypto';
import type * as z from 'zod/mini';
import type { Stamp } from '../../storage/stamp.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { kindName, ref, type Ref } from '../../kube/objects/kinds.ts';
import type { ConfigMap, ObjectsByKind } from '../../kube/objects/types.ts';
import { Refusal } from '../../lib/errors.ts';
import { JOURNAL_LABEL, journalCommand } from '../plan/advice.ts';
import type { Plan, PublicPlan } from '../plan/plan.ts';
import { filledIn, renameInPlan } from '../plan/references.ts';
import { parseJson } from '../../lib/json.ts';
import { FORMAT_VERSION, planSchema, progressSchema, type Progress } from './format.ts';
import { holderSchema, type Holder } from './holder.ts';

/** A journal's ConfigMap, read and validated. */
export interface Journal {
  configMap: ConfigMap;
  ref: Ref<'ConfigMap'>;
  version: number;
  /** `plan` has the current names (see `currentPlan`); `planned` is the plan as it was stored. */
  plan: PublicPlan;
  planned: PublicPlan;
  progress: Progress;
  holder: Holder | undefined;
  heartbeat: string | undefined;
}

/** What the journal's Secret holds. */
export interface Saved {
  /** The HMAC key of the ConfigMap's seal, which reveals an edit by someone who cannot read Secrets. */
  key: string;
  objects: Plan['objects'];
  /** The current version of each manifest that has changed since planning. */
  revised: Plan['objects'];
}

/** A journal that no version of the plugin can use. A journal of a newer format is a plain `Refusal` instead. */
export class Damaged extends Refusal {
  constructor(
    readonly configMap: ConfigMap,
    cause: string,
  ) {
    super(`The journal ${kindName(configMap)} is damaged: ${cause}.`, [
      'A damaged journal cannot be used. Restore it from a backup, or abandon the operation:',
      journalCommand('abandon', configMap.metadata),
    ]);
  }
}

/** The plan with its known placeholders filled in, and the current names of its volumes and claims. */
export function currentPlan(planned: PublicPlan, { names, followed }: Progress): PublicPlan {
  const plan = filledIn(planned, names);
  return followed ? renameInPlan(plan, followed) : plan;
}

export function sequenceOf(journalName: string): number {
  return Number(journalName.split('.').at(-1)) || 0;
}

export function stampFor({ ref, plan, progress }: Pick<Journal, 'ref' | 'plan' | 'progress'>): Stamp {
  const { id, epoch } = progress;
  return { journal: `${ref.namespace}/${ref.name}`, id, command: plan.request.command, epoch };
}

export function sealOf(key: string, journal: Ref, data: { plan?: string; progress?: string }): string {
  return createHmac('sha256', key)
    .update(JSON.stringify([journal.namespace, journal.name, data.plan, data.progress]))
    .digest('hex');
}

function field<T>(configMap: ConfigMap, key: string, schema: z.ZodMiniType<T>): T {
  const json = parseJson(configMap.data?.[key]);
  if (json === undefined) throw new Damaged(configMap, `its "${key}" is missing or is not JSON`);
  const parsed = schema.safeParse(json);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const problem =
    issue?.code === 'unrecognized_keys' ? `has the unknown field ${issue.keys.join(', ')}` : 'is not valid';
  throw new Damaged(configMap, `${[key, ...(issue?.path ?? [])].join('.')} ${problem}`);
}

export function parseJournal(configMap: ConfigMap): Journal {
  const { metadata, data = {} } = configMap;
  const version = Number(data.version);
  if (version > FORMAT_VERSION) {
    throw new Refusal(
      `The journal ${kindName(configMap)} has format version ${version}, and this version of the plugin reads up to ${FORMAT_VERSION}.`,
      ['It was written by a newer kubectl storage. Upgrade, and run the command again.'],
    );
  }
  if (!Number.isInteger(version) || version < 1) throw new Damaged(configMap, 'it has no format version');
  const plan = field(configMap, 'plan', planSchema);
  if (plan.namespace !== metadata.namespace)
    throw new Damaged(configMap, `it was written for namespace ${plan.namespace}`);
  const progress = field(configMap, 'progress', progressSchema);
  return {
    configMap,
    ref: ref('ConfigMap', metadata.name, metadata.namespace),
    version,
    plan: currentPlan(plan, progress),
    planned: plan,
    progress,
    holder: data.holder ? field(configMap, 'holder', holderSchema) : undefined,
    heartbeat: data.heartbeat,
  };
}

/** Journals' ConfigMaps, oldest first. */
export async function listJournals(cluster: Cluster, namespace: string | undefined): Promise<ConfigMap[]> {
  const configMaps = await cluster.list('ConfigMap', { namespace, labelSelector: JOURNAL_LABEL });
  const created = ({ metadata }: ConfigMap): string => metadata.creationTimestamp ?? '';
  return configMaps.sort(
    (a, b) =>
      created(a).localeCompare(created(b)) || sequenceOf(a.metadata.name) - sequenceOf(b.metadata.name),
  );
}

function entryOf(secret: ObjectsByKind['Secret'] | undefined, entry: string): string {
  return Buffer.from(secret?.data?.[entry] ?? '', 'base64').toString();
}

/** The journal's Secrets, checked against its seal. Undefined if the run died before it wrote one. */
export async function readSaved(
  cluster: Cluster,
  { configMap, ref: journal, progress }: Journal,
): Promise<Saved | undefined> {
  const read = (name: string) => cluster.get(ref('Secret', name, journal.namespace));
  const objectsIn = (secret: ObjectsByKind['Secret'] | undefined, name: string): Saved['objects'] => {
    const parsed = parseJson(entryOf(secret, 'objects'));
    if (parsed === undefined)
      throw new Damaged(configMap, `its secret/${name} is ${secret ? 'not readable' : 'gone'}`);
    return parsed as Saved['objects'];
  };
  const { name } = journal;
  const secret = await read(name);
  const isOwn = secret?.metadata.ownerReferences?.[0]?.uid === configMap.metadata.uid;
  if (!isOwn && progress.reached === undefined) return undefined;
  if (!secret) throw new Damaged(configMap, `its secret/${name}, which holds the saved objects, is gone`);
  const key = entryOf(secret, 'key');
  if (key === '' || configMap.data?.seal !== sealOf(key, journal, configMap.data ?? {})) {
    throw new Damaged(configMap, 'it has been edited, and no longer matches its seal');
  }
  const { revision } = progress;
  return {
    key,
    objects: objectsIn(secret, name),
    revised: revision ? objectsIn(await read(revision), revision) : {},
  };
}

/** Whether the journal's first run died before it saved its plan, and so before it changed anything. */
export async function isEmpty(cluster: Cluster, journal: Journal): Promise<boolean> {
  const { state, reached } = journal.progress;
  return state === 'open' && reached === undefined && !(await readSaved(cluster, journal));
}

export function endedAt({ progress, configMap }: Journal): string {
  const last = progress.runs.at(-1);
  return last?.endedAt ?? last?.startedAt ?? configMap.metadata.creationTimestamp ?? '';
}

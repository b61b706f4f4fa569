import { createHmac } from 'node:crypto';
import type * as z from 'zod/mini';
import type { Cluster } from '../cluster/cluster.ts';
import { Refusal } from '../model/errors.ts';
import { parseJson } from '../model/json.ts';
import { address, ref, spell, type Ref } from '../model/kinds.ts';
import type { ConfigMap } from '../model/objects.ts';
import { JOURNAL_LABEL } from '../model/operation.ts';
import { filledIn } from '../model/placeholders.ts';
import type { Plan, PublicPlan } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import type { Stamp } from '../model/stamp.ts';
import { holderSchema, type Holder } from './holder.ts';
import { FORMAT_VERSION, planSchema, progressSchema, type Progress } from './record.ts';

/** A journal's ConfigMap, read and validated. */
export interface Journal {
  configMap: ConfigMap;
  ref: Ref<'ConfigMap'>;
  /** With its placeholders filled in as far as they are known; `planned` is as it was written. */
  plan: PublicPlan;
  planned: PublicPlan;
  progress: Progress;
  holder: Holder | undefined;
  heartbeat: string | undefined;
}

/** What the journal's Secret holds. */
export interface Saved {
  /** Seals the ConfigMap, so that an edit by someone who cannot read Secrets shows. */
  key: string;
  objects: Plan['objects'];
}

export function sequenceOf(journalName: string): number {
  return Number(journalName.split('.').at(-1)) || 0;
}

export function stampFor({
  ref: { namespace, name },
  plan,
  progress,
}: Pick<Journal, 'ref' | 'plan' | 'progress'>): Stamp {
  return {
    journal: `${namespace}/${name}`,
    id: progress.id,
    command: plan.request.command,
    epoch: progress.epoch,
  };
}

export function sealOf(key: string, journal: Ref, data: { plan?: string; progress?: string }): string {
  return createHmac('sha256', key)
    .update(JSON.stringify([journal.namespace, journal.name, data.plan, data.progress]))
    .digest('hex');
}

function damaged(configMap: ConfigMap, cause: string): Refusal {
  return new Refusal(`The journal ${spell(configMap)} is damaged: ${cause}.`, [
    'Nothing is done from it. Restore it from a backup, or follow "Without a journal" in docs/safety.md and then:',
    shell`kubectl delete ${address(configMap)}`,
  ]);
}

function field<T>(configMap: ConfigMap, key: string, schema: z.ZodMiniType<T>): T {
  const json = parseJson(configMap.data?.[key]);
  if (json === undefined) throw damaged(configMap, `its "${key}" is missing or is not JSON`);
  const parsed = schema.safeParse(json);
  if (parsed.success) return parsed.data;
  throw damaged(configMap, `${[key, ...(parsed.error.issues[0]?.path ?? [])].join('.')} is not valid`);
}

export function parseJournal(configMap: ConfigMap): Journal {
  const { metadata, data = {} } = configMap;
  const version = Number(data.version);
  if (version > FORMAT_VERSION) {
    throw new Refusal(
      `The journal ${spell(configMap)} has format version ${version}, and this release reads up to ${FORMAT_VERSION}.`,
      ['It was written by a newer kubectl storage. Upgrade, and run the command again.'],
    );
  }
  if (version !== FORMAT_VERSION) throw damaged(configMap, 'it has no format version');
  const plan = field(configMap, 'plan', planSchema);
  if (plan.namespace !== metadata.namespace)
    throw damaged(configMap, `it was written for namespace ${plan.namespace}`);
  const progress = field(configMap, 'progress', progressSchema);
  return {
    configMap,
    ref: ref('ConfigMap', metadata.name, metadata.namespace),
    plan: filledIn(plan, progress.names),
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

/** The journal's Secret, checked against its seal. Undefined if the run died before it wrote one. */
export async function readSaved(
  cluster: Cluster,
  { configMap, ref: journal, progress }: Journal,
): Promise<Saved | undefined> {
  const { name } = journal;
  const secret = await cluster.get(ref('Secret', name, journal.namespace));
  const isOwn = secret?.metadata.ownerReferences?.[0]?.uid === configMap.metadata.uid;
  if (!isOwn && progress.reached === undefined) return undefined;
  if (!secret) throw damaged(configMap, `its secret/${name}, which holds the saved objects, is gone`);
  const [key = '', objects] = ['key', 'objects'].map((entry) =>
    Buffer.from(secret.data?.[entry] ?? '', 'base64').toString(),
  );
  if (key === '' || configMap.data?.seal !== sealOf(key, journal, configMap.data ?? {})) {
    throw damaged(configMap, 'it has been edited, and no longer matches its seal');
  }
  const parsed = parseJson(objects);
  if (parsed === undefined) throw damaged(configMap, `its secret/${name} is not readable`);
  return { key, objects: parsed as Saved['objects'] };
}

/** Whether its run died before it had saved its plan, and so before it changed anything. */
export async function isEmpty(cluster: Cluster, journal: Journal): Promise<boolean> {
  const { state, reached } = journal.progress;
  return state === 'open' && reached === undefined && !(await readSaved(cluster, journal));
}

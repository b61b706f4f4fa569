// The record of a Helm release's last upgrade. Each migration has its own journal; this says which belong together,
// where the way back leads, and who is at work. It holds no values.
import * as z from 'zod/mini';
import { setTimeout as pause } from 'node:timers/promises';
import type { Session } from '../../cli/base.ts';
import {
  type Holder,
  holderSchema,
  isPlainlyDead,
  nameHolder,
  HEARTBEAT_MS,
  thisProcess,
  runsHere,
  HEARTBEAT_MANAGER,
} from '../../engine/journal/holder.ts';
import { type Journal, listJournals, parseJournal } from '../../engine/journal/read.ts';
import { summarizeOperation } from '../../engine/journal/summary.ts';
import { whoAmI } from '../../kube/client/access.ts';
import { hasStatus } from '../../kube/client/api-error.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { ref, type Ref, kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { OUR_PREFIX, type Marks } from '../../kube/objects/metadata.ts';
import type { ConfigMap } from '../../kube/objects/types.ts';
import { Refusal, Failure } from '../../lib/errors.ts';
import { type Finding, warning } from '../../lib/findings.ts';
import { parseJson } from '../../lib/json.ts';
import { groupBy } from '../../lib/lists.ts';
import { type Invocation, shell } from '../../lib/shell.ts';
import { anyTarget } from '../../storage/fields.ts';
import { isJournalOf } from '../../storage/stamp.ts';

const RELEASE_LABEL = `${OUR_PREFIX}release`;
const RECORD_VERSION = 1;

/** A volume, and the workload that has it before and after the upgrade, where one does. */
const diskSchema = z.object({
  volume: z.string(),
  before: z.optional(anyTarget),
  after: z.optional(anyTarget),
  wasReady: z.boolean(),
});
export type ReleaseDisk = z.infer<typeof diskSchema>;

const upgradeSchema = z.object({
  state: z.enum(['upgrading', 'upgraded', 'rolling-back', 'rolled-back']),
  /** The Helm revision before the upgrade, or 0 if there was none. */
  from: z.number(),
  /** The newest revision that one of our runs of Helm has made, or was about to. */
  last: z.number(),
  /** The claims that are being protected, until that is done. */
  protecting: z.optional(z.array(anyTarget)),
  /** Whether settings have been applied ahead of Helm. */
  hasSettings: z.optional(z.boolean()),
  /** The workloads that are migrated, each with the journals that it had before. */
  migrations: z.array(z.object({ subject: anyTarget, earlier: z.array(z.string()) })),
  disks: z.array(diskSchema),
});
export type Upgrade = z.infer<typeof upgradeSchema>;

export function isUnderWay(
  upgrade: Upgrade | undefined,
): upgrade is Upgrade & { state: 'upgrading' | 'rolling-back' } {
  return upgrade?.state === 'upgrading' || upgrade?.state === 'rolling-back';
}

export function rollbackCommand(release: string, namespace: string): Invocation {
  return shell`kubectl storage rollback ${`release/${release}`} -n ${namespace}`;
}

export function recordRef(release: string, namespace: string): Ref<'ConfigMap'> {
  return ref('ConfigMap', `storage-release-${release}`, namespace);
}

export function parseRecord(configMap: ConfigMap): Upgrade {
  const { version, upgrade } = configMap.data ?? {};
  if (Number(version) > RECORD_VERSION)
    throw new Refusal(`${kindName(configMap)} was written by a newer kubectl storage.`, [
      'Upgrade, and run the command again.',
    ]);
  const parsed = upgradeSchema.safeParse(parseJson(upgrade)).data;
  if (parsed) return parsed;
  throw new Refusal(`${kindName(configMap)}, the record of the last upgrade, is damaged.`, [
    'Each migration can still be rolled back by itself. To go on without the record:',
    shell`kubectl delete ${kubectlArgs(configMap)}`,
  ]);
}

/** After this long, a process with the id of our Helm is taken for another program. */
const LONGEST_HELM_MS = 60 * 60_000;

/** The run that may still be at work, or the Helm that has outlived it, which sends no heartbeat. */
function atWork(configMap: ConfigMap | undefined): Holder | undefined {
  const { heartbeat = '', ...data } = configMap?.data ?? {};
  const [run, helm] = [data.holder, data.helm].map((text) => holderSchema.safeParse(parseJson(text)).data);
  if (run && !isPlainlyDead(run, heartbeat)) return run;
  return helm && runsHere(helm) && Date.now() - Date.parse(heartbeat) < LONGEST_HELM_MS ? helm : undefined;
}

export class UpgradeRecord {
  private holder?: Holder;
  private helm?: Holder;
  /** Writes go one after another, since each needs the resourceVersion of the one before. */
  private writing: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly cluster: Cluster,
    readonly release: string,
    private configMap: ConfigMap | undefined,
    public upgrade = configMap && parseRecord(configMap),
  ) {}

  /** Waits for a run that may have died, and for a Helm that has outlived its run. Refuses if a run is at work. */
  static async open({ cluster, terminal }: Session, release: string): Promise<UpgradeRecord> {
    const read = (): Promise<ConfigMap | undefined> => cluster.get(recordRef(release, cluster.namespace));
    const first = await read();
    let latest = first;
    let holder = atWork(first);
    if (holder) terminal.say(`Waiting for an earlier run, or its Helm, to end: ${nameHolder(holder)}...`);
    for (; holder; holder = atWork(latest)) {
      await pause(HEARTBEAT_MS / 4);
      latest = await read();
      if (latest?.data?.heartbeat !== first?.data?.heartbeat)
        throw new Refusal(`${nameHolder(holder)} is working on Helm release ${release}.`, [
          'Let it finish, or stop it.',
        ]);
    }
    return new UpgradeRecord(cluster, release, latest);
  }

  /** Holds the record while `work` runs. The first write fails if another run has written since `open`. */
  async holding<T>(upgrade: Upgrade, labels: Marks['labels'], work: () => Promise<T>): Promise<T> {
    this.holder = thisProcess(await whoAmI(this.cluster));
    this.upgrade = upgrade;
    await this.write({ labels });
    const heartbeat = setInterval(() => this.beat(), HEARTBEAT_MS);
    try {
      return await work();
    } finally {
      clearInterval(heartbeat);
      this.holder = this.helm = undefined;
      // If this fails, the next run waits until the heartbeat has expired.
      await this.save({}).catch(() => undefined);
    }
  }

  /** A heartbeat that fails is made up for by the next. */
  private beat(): void {
    this.save({}, HEARTBEAT_MANAGER).catch(() => undefined);
  }

  save(change: Partial<Upgrade>, fieldManager?: string): Promise<void> {
    this.upgrade = this.upgrade && { ...this.upgrade, ...change };
    const written = this.writing.then(() => this.write({ fieldManager }));
    this.writing = written.catch(() => undefined);
    return written;
  }

  /** Helm lives on if we are killed, so the next run must know its process. */
  noteHelm(pid: number): void {
    this.helm = this.holder && { ...this.holder, pid };
    this.beat();
  }

  private async write({ labels, fieldManager }: Marks & { fieldManager?: string }): Promise<void> {
    const { cluster, configMap, release, upgrade, holder, helm } = this;
    const target = recordRef(release, cluster.namespace);
    const data = {
      version: String(RECORD_VERSION),
      upgrade: JSON.stringify(upgrade),
      holder: JSON.stringify(holder ?? null),
      helm: JSON.stringify(helm ?? null),
      heartbeat: new Date().toISOString(),
    };
    const metadata = {
      name: target.name,
      namespace: target.namespace,
      labels: { ...labels, [RELEASE_LABEL]: release },
    };
    try {
      this.configMap = await (configMap
        ? cluster.patch(
            target,
            { metadata: { resourceVersion: configMap.metadata.resourceVersion }, data },
            { fieldManager },
          )
        : cluster.create<ConfigMap>({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data }));
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      // A write whose answer was lost conflicts with itself when it is sent again.
      const live = await cluster.get(target);
      if (
        !live ||
        (live.data?.holder !== data.holder && live.data?.holder !== configMap?.data?.holder) ||
        live.data?.holder === 'null'
      )
        throw new Failure(`Another run has begun to work on Helm release ${release}.`, ['Let it finish.']);
      this.configMap = live;
      await this.write({ labels, fieldManager });
    }
  }
}

/** The journal of each migration that the upgrade has begun, oldest first. */
export async function journalsOf(cluster: Cluster, { migrations }: Upgrade): Promise<Journal[]> {
  const journals: Journal[] = [];
  for (const [namespace, own] of groupBy(migrations, ({ subject }) => [
    subject.namespace ?? cluster.namespace,
  ])) {
    const isOwn = (one: ConfigMap): boolean =>
      summarizeOperation(one).command === 'migrate' &&
      own.some(
        ({ subject, earlier }) =>
          isJournalOf(one.metadata.name, subject) && !earlier.includes(one.metadata.name),
      );
    journals.push(...(await listJournals(cluster, namespace)).filter(isOwn).map(parseJournal));
  }
  return journals;
}

/** The upgrades and rollbacks of Helm releases that have not ended, each with how to go on. */
export async function unfinishedUpgrades(
  cluster: Cluster,
  namespace: string | undefined,
): Promise<Finding[]> {
  const records = await cluster.list('ConfigMap', { namespace, labelSelector: RELEASE_LABEL });
  return records.flatMap((configMap) => {
    const { labels, namespace: home = '' } = configMap.metadata;
    const release = labels?.[RELEASE_LABEL] ?? '';
    const upgrade = upgradeSchema.safeParse(parseJson(configMap.data?.upgrade)).data;
    if (!isUnderWay(upgrade)) return [];
    const isUpgrading = upgrade.state === 'upgrading';
    const what = isUpgrading ? 'upgrade' : 'rollback';
    const fix = isUpgrading
      ? 'To go on, run the same upgrade command again. To take the whole release back:'
      : 'To finish it:';
    const holder = atWork(configMap);
    const message = `Its ${what}, in namespace ${home}, ${holder ? `is being run by ${nameHolder(holder)}` : 'is not finished'}.`;
    return warning(
      'upgrade-unfinished',
      `release/${release}`,
      message,
      holder ? [] : [fix, rollbackCommand(release, home)],
    );
  });
}

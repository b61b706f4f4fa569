import { Flags } from '@oclif/core';
import pLimit from 'p-limit';
import { USER_KINDS } from '../../audit/inventory.ts';
import { readAuditIndex } from '../../audit/read.ts';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import {
  allNamespacesFlag,
  confirmFlags,
  labelFlag,
  outputFlag,
  waitFlags,
  writeOptions,
  type WriteOptions,
} from '../../cli/flags.ts';
import { listJournals } from '../../journal/read.ts';
import { KINDS, ref, type Kind } from '../../kube/objects/kinds.ts';
import { Refusal, UsageError } from '../../messages/errors.ts';
import { info } from '../../messages/findings.ts';
import { parseDuration } from '../../plumbing/duration.ts';
import { distinctBy } from '../../plumbing/lists.ts';
import { confirmAndRun } from '../../run/operate.ts';
import { prepareOperations } from '../../run/prepare.ts';
import type { PreparedOperation } from '../../run/prepared-operation.ts';
import { unfinishedAmong } from '../../run/selection.ts';
import { WRITES_AT_ONCE } from '../../steps/step.ts';
import { findingsView } from '../../ui/findings-view.ts';
import { leftoversIn, type Kept, type Leftovers } from './leftovers.ts';
import { cleanupPlanner } from './plan.ts';
import { cleanupRequest } from './request.ts';
import { bytesIn, KIND_OF_ROW, leftoversView, rowsOf, totalOf, type Row } from './view.ts';

/** Pods and workloads tell whether a temporary claim is in use. */
const KINDS_READ: Kind[] = [
  'PersistentVolume',
  'PersistentVolumeClaim',
  'VolumeAttachment',
  'Pod',
  ...USER_KINDS,
];

/** Someone who types 7 means days, and kubectl would read seconds. */
function parseAge(text = '0s'): number {
  const ms = /^\d*[1-9]\d*$/.test(text) ? NaN : parseDuration(text);
  if (Number.isNaN(ms))
    throw new UsageError(`--older-than ${JSON.stringify(text)} is not a duration.`, [
      'Write it like 12h or 7d.',
    ]);
  return ms;
}

/** An unfinished clean-up goes on with what was agreed to then. */
async function survey(
  { cluster }: Session,
  namespace: string | undefined,
  olderThanMs: number,
): Promise<{ leftovers: Leftovers[]; kept: Kept[] }> {
  const storage = await readAuditIndex(cluster, namespace, KINDS_READ);
  if (storage.unreadable.length > 0) {
    const kinds = storage.unreadable.map((kind) => KINDS[kind].plural).sort();
    throw new Refusal(`You may not list ${kinds.join(', ')}, so nothing is known to be safe to delete.`, [
      'Ask for that right.',
    ]);
  }
  const { leftovers, kept } = leftoversIn(storage, olderThanMs);
  const isOpen = storage.operations.some(
    ({ command, status }) => command === 'cleanup' && ['running', 'stopped'].includes(status),
  );
  const resumed = unfinishedAmong(isOpen ? await listJournals(cluster, namespace) : [], 'cleanup').flatMap(
    ({ plan }) => {
      const { data: request } = cleanupRequest.safeParse(plan.request);
      return request ? { namespace: plan.namespace, request } : [];
    },
  );
  const agreed = new Set(resumed.flatMap(({ request }) => request.volumes.map(({ name }) => name)));
  return {
    leftovers: distinctBy([...resumed, ...leftovers], (one) => one.namespace),
    kept: kept.filter(({ volume }) => !agreed.has(volume)),
  };
}

async function withOutcome({ cluster }: Session, rows: Row[]): Promise<Row[]> {
  return pLimit(WRITES_AT_ONCE).map(rows, async (row) => {
    const reading = cluster.get(ref(KIND_OF_ROW[row.kind], row.name, row.namespace));
    // After an interruption or a failure, the cluster may be out of reach.
    return {
      ...row,
      deleted: await reading.then(
        (live) => !live,
        () => undefined,
      ),
    };
  });
}

export async function cleanup(
  session: Session,
  allNamespaces: boolean,
  olderThanMs: number,
  options: WriteOptions,
): Promise<number> {
  const { cluster, terminal } = session;
  const { leftovers, kept } = await survey(
    session,
    allNamespaces ? undefined : cluster.namespace,
    olderThanMs,
  );
  const rows = leftovers.flatMap(rowsOf);
  const notes = kept.map(({ namespace, volume, why }) =>
    info('volume-kept', `pv/${volume} of ${namespace}`, `It is kept: ${why}.`),
  );
  const operations: PreparedOperation[] = [];
  for (const { namespace, request } of leftovers)
    operations.push(...(await prepareOperations(session, cleanupPlanner, namespace, [request], options)));
  if (rows.length === 0 && !terminal.wantsDocument) terminal.err.print(findingsView(terminal.err, notes));
  return confirmAndRun(session, operations, options, {
    overview: (screen, reports) =>
      rows.length > 0
        ? leftoversView(screen, cluster.context, rows, [
            ...reports.flatMap(({ findings }) => findings),
            ...notes,
          ])
        : [],
    question: `Delete ${totalOf(rows)} for good?`,
    async result(reports) {
      const shown = reports.some(({ journal }) => journal) ? await withOutcome(session, rows) : rows;
      const [gone, left] = [shown.filter(({ deleted }) => deleted), shown.filter(({ deleted }) => !deleted)];
      const next = reports.flatMap((report) => (report.error ? [] : report.next));
      return {
        fields: { leftovers: shown, bytes: bytesIn(rows), kept },
        lines: [
          `Deleted ${totalOf(gone)}.${left.length > 0 ? ` Not deleted: ${totalOf(left)}.` : ''}`,
          ...next,
        ],
      };
    },
  });
}

export class Cleanup extends ClusterCommand {
  static override summary = 'Delete the old volumes and records that finished operations have left.';
  static override description =
    'The one command that destroys a disk. It takes only a volume that an operation has retired, that is still Released, whose storage no other volume has, and whose successor is Bound, and it looks again just before each deletion. Those operations can then no longer be rolled back. Snapshots are left alone.';
  static override examples = [
    {
      description: 'See what there is, in the whole cluster',
      command: '<%= config.bin %> cleanup -A --dry-run',
    },
    { description: 'Keep the last week as a way back', command: '<%= config.bin %> cleanup --older-than 7d' },
  ];
  static override flags = {
    'all-namespaces': allNamespacesFlag,
    'older-than': Flags.string({
      summary: 'Only what was left at least this long ago, such as 12h or 7d.',
      helpValue: 'DURATION',
    }),
    ...outputFlag,
    ...confirmFlags,
    ...labelFlag,
    timeout: waitFlags.timeout,
  };

  async run(): Promise<void> {
    const { flags } = await this.parse(Cleanup);
    await this.withCluster(flags, (session) =>
      cleanup(session, flags['all-namespaces'], parseAge(flags['older-than']), writeOptions(flags)),
    );
  }
}

import { fstatSync } from 'node:fs';
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { exitWithoutFlushingStdout } from '../../cli/output.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { ref, kindName } from '../../kube/objects/kinds.ts';
import { UsageError } from '../../lib/errors.ts';
import { readClusterState } from '../../planning/preflight/read-state.ts';
import { readWhole } from '../../planning/preflight/read-whole.ts';
import { measure } from '../../steps/copying/archives/sources.ts';
import { operate } from '../../workflow/operate.ts';
import { withWholeName, saveAsOperands } from '../../workflow/volume-names.ts';
import { KINDS_TO_READ, copyOperation } from './operation.ts';
import { type CopyOptions, parseRequest } from './options.ts';
import { type CopyRequest, isFar } from './request.ts';
import { identify } from './there.ts';

/** A filesystem needs room of its own, and each file takes whole blocks. */
const BYTES_PER_FILE = 4096;

/** As after `2>&1`, or under nohup. */
function isStderrOnStdout(): boolean {
  const out = fstatSync(1, { bigint: true });
  const err = fstatSync(2, { bigint: true });
  return !out.isCharacterDevice() && out.ino !== 0n && out.ino === err.ino && out.dev === err.dev;
}

function assertUsable(
  { from, to }: CopyRequest,
  { terminal, applying }: Session,
  options: WriteOptions,
): void {
  if ((from ?? to) && (options.out ?? applying))
    throw new UsageError('A copy from or to this machine cannot be a saved plan.', [
      'A plan file must not choose what is read or written where it is applied. To see the plan, pass --dry-run.',
    ]);
  if (to?.kind === 'stream' && terminal.wantsDocument)
    throw new UsageError('Standard output carries the archive, so -o has no place there.', ['Leave out -o.']);
  if (options.dryRun) return;
  if (to?.kind === 'stream' && process.stdout.isTTY)
    throw new UsageError('An archive is not written to a terminal.', [
      'Pipe it to a program, or name a file that ends in .tar.',
    ]);
  if (to?.kind === 'stream' && isStderrOnStdout())
    throw new UsageError('Standard error goes where the archive goes, and its messages would damage it.', [
      'Send it elsewhere, as with 2>copy.log.',
    ]);
  if (from?.kind !== 'stream') return;
  if (process.stdin.isTTY)
    throw new UsageError('An archive is not read from a terminal.', [
      'Pipe it from a program, or name its file.',
    ]);
  if (!options.yes)
    throw new UsageError('Standard input carries the archive, so it cannot answer a question.', [
      'Pass --yes to go ahead, or --dry-run to see only the plan.',
    ]);
}

async function readDestination(cluster: Cluster): Promise<ClusterState> {
  const { namespace } = cluster;
  const [state, whole] = await Promise.all([
    readClusterState(cluster, {
      namespace,
      kinds: KINDS_TO_READ,
      targets: [],
      allClaims: true,
      readsOtherVolumes: true,
    }),
    readWhole(cluster, [ref('Namespace', namespace)]),
  ]);
  return { ...state, whole };
}

async function bytesOf({ from }: CopyRequest): Promise<number | undefined> {
  if (!from || from.kind === 'stream') return undefined;
  const { files, diskBytes } = await measure({ kind: from.kind, path: from.path });
  return diskBytes + files * BYTES_PER_FILE;
}

export async function copyData(
  session: Session,
  words: string[],
  choices: CopyOptions,
  write: WriteOptions,
): Promise<number> {
  const { cluster, terminal } = session;
  if (words[1] === '-') terminal.keepOffStdout();
  const request = parseRequest(words, choices, cluster.namespace);
  assertUsable(request, session, write);
  const typed = request.target;
  request.target = await withWholeName(session, typed);
  if (request.target.name !== typed.name) saveAsOperands(session, words.with(0, kindName(request.target)));
  const other = request.toContext === undefined ? undefined : await session.connectTo(request.toContext);
  if (other) request.toCluster = await identify(other);
  const there = (other ?? cluster).in(request.toNamespace ?? cluster.namespace);
  const inputs = {
    destination: isFar(request) ? await readDestination(there) : undefined,
    localBytes: await bytesOf(request),
  };
  // A stream cannot be taken up again, so nothing is gained by keeping its operation open.
  const cannotResume = (request.from ?? request.to)?.kind === 'stream';
  if (request.to?.kind === 'stream') exitWithoutFlushingStdout();
  return operate(session, copyOperation, [request], { ...write, cannotResume, typed: request }, inputs);
}

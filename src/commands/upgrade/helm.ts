// Runs the user's own helm, with no shell, on the cluster that we are connected to.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { createInterface } from 'node:readline';
import type { Session } from '../../cli/base.ts';
import { forHelm } from '../../cli/views/advice.ts';
import { plain } from '../../cli/views/text.ts';
import { IN_CLUSTER } from '../../kube/connection/endpoint.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { UsageError, Failure } from '../../lib/errors.ts';
import { GUTTER, withGutter } from '../../lib/gutter.ts';
import { parseJson, listAt, textAt, valueAt, canonical } from '../../lib/json.ts';
import { manifestsOfRevision } from '../../recovery/source-reader.ts';
import { type HelmRevision, parseRevision } from '../../storage/owners/helm-release.ts';
import { hasFlag } from './helm-flags.ts';

export interface HelmUpgrade {
  release: string;
  chart: string;
  /** The user's flags for Helm. They may hold passwords, so they are never printed or stored. */
  helmFlags: string[];
  /** What those flags read from standard input. */
  input?: Buffer;
}

/** A revision as Helm's server dry run renders it. */
export interface Rendered extends HelmRevision {
  manifests: KubeObject[];
}

interface RunOptions {
  input?: Buffer;
  signal?: AbortSignal;
  onStart?: (pid: number) => void;
}

function connectionOf({ cluster, terminal }: Session): string[] {
  const { connection } = terminal;
  const unfit = connection.find((flag) => forHelm(flag).length === 0);
  if (unfit)
    throw new UsageError(
      `Helm has no flag like ${unfit.replace(/=.*/s, '')}, so it would not reach the cluster as we do.`,
      ['Put that choice in a context of the kubeconfig, and pass --context.'],
    );
  // The context is named even if the user did not, since the current one can change while we run.
  const context = cluster.context === IN_CLUSTER ? [] : [`--context=${cluster.context}`];
  return [...new Set([...connection, ...context].flatMap(forHelm)), `--namespace=${cluster.namespace}`];
}

function start(session: Session, args: string[], { input, signal, onStart }: RunOptions) {
  // Variables such as HELM_KUBEAPISERVER would send Helm to another cluster.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !name.startsWith('HELM_KUBE')),
  );
  signal?.throwIfAborted();
  const child = spawn('helm', [...connectionOf(session), ...args], { env });
  // Helm may end without reading its input.
  child.stdin.on('error', () => undefined).end(input);
  if (child.pid !== undefined) onStart?.(child.pid);
  // On SIGTERM Helm marks its revision as failed, so it is given the time to end by itself.
  const stop = (): boolean => child.kill('SIGTERM');
  signal?.addEventListener('abort', stop);
  const succeeds = once(child, 'close').then(
    ([code]) => {
      signal?.removeEventListener('abort', stop);
      if (code !== 0) signal?.throwIfAborted();
      return code === 0;
    },
    (cause: NodeJS.ErrnoException) => {
      const reason = cause.code === 'ENOENT' ? 'it is not on the PATH' : cause.message;
      throw new Failure(`Cannot run helm: ${reason}.`, ['Install Helm 3.13 or later, or Helm 4.']);
    },
  );
  return { child, succeeds };
}

/** Runs Helm, and shows what it prints as progress. */
export async function runHelm(session: Session, args: string[], options: RunOptions): Promise<void> {
  const { child, succeeds } = start(session, args, options);
  for (const input of [child.stdout, child.stderr])
    createInterface({ input }).on('line', (line) => session.terminal.err.print([GUTTER + plain(line)]));
  if (!(await succeeds)) throw new Failure(`helm ${args[0]} has failed.`);
}

export function upgradeArgs({ release, chart, helmFlags }: HelmUpgrade, version?: string): string[] {
  // Without a version, a repository could serve a newer chart than the one that was planned for. A later flag wins.
  return [
    'upgrade',
    release,
    chart,
    ...helmFlags,
    ...(version && !chart.includes('@') ? [`--version=${version}`] : []),
  ];
}

export async function renderUpgrade(
  session: Session,
  upgrade: HelmUpgrade,
  version?: string,
): Promise<Rendered> {
  const args = [...upgradeArgs(upgrade, version), '--dry-run=server', '--output=json'];
  const { child, succeeds } = start(session, args, upgrade);
  const [hasSucceeded, output, complaint] = await Promise.all([
    succeeds,
    text(child.stdout),
    text(child.stderr),
  ]);
  // Pulling a chart from a registry prints lines of its own.
  const revision = parseRevision(parseJson(output.split('\n').findLast((line) => line.startsWith('{'))));
  if (!hasSucceeded || !revision)
    throw new Failure(
      "Helm's dry run of the upgrade has failed:",
      complaint
        .split('\n')
        .filter((line) => line.trim())
        .slice(-20)
        .map(withGutter),
    );
  const hooks = hasFlag(upgrade.helmFlags, /^--no-hooks$/) ? [] : await hookClaimsOf(revision);
  return { ...revision, manifests: [...(await manifestsOfRevision(revision)), ...hooks] };
}

export async function hookClaimsOf({ stored }: HelmRevision): Promise<KubeObject[]> {
  const { claimsAmongHooks } = await import('../../yaml/build.ts');
  return claimsAmongHooks(
    listAt(stored, ['hooks'])
      .map((hook) => textAt(hook, ['manifest']))
      .join('\n---\n'),
  );
}

/** Equal for revisions of the same chart and values. Their manifests may still differ, as by a random password. */
export function originOf({ stored }: HelmRevision): string {
  const files = ['templates', 'files'].map((field) =>
    listAt(stored, ['chart', field]).map((file) => [valueAt(file, ['name']), valueAt(file, ['data'])]),
  );
  const origin = [
    valueAt(stored, ['chart', 'metadata']),
    valueAt(stored, ['chart', 'values']),
    files,
    stored.config ?? {},
  ];
  return createHash('sha256').update(canonical(origin)).digest('hex');
}

/** Helm 4 applies on the server, where a field that someone has edited by hand is a conflict. Helm 3 just overwrites it. */
export async function rollbackArgs(
  session: Session,
  release: string,
  old: HelmRevision,
  target: number,
): Promise<string[]> {
  const { child, succeeds } = start(session, ['version', '--short'], {});
  const [version] = await Promise.all([text(child.stdout), text(child.stderr), succeeds]);
  const forces = old.stored.apply_method === 'ssa' && !version.startsWith('v3');
  // Without a limit on the history, the old revision is still there if this has to be run again.
  return ['rollback', release, String(target), '--history-max=0', ...(forces ? ['--force-conflicts'] : [])];
}

import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { quantity } from '../../../src/kube/objects/quantity.ts';
import type { Pod } from '../../../src/kube/objects/types.ts';
import { timestamp } from '../api/events.ts';
import { spawnTethered } from '../children.ts';
import { environmentOf } from '../layout.ts';
import { execute } from '../tools/programs.ts';
import { CopyContainer } from './copy-container.ts';
import { Execs } from './exec.ts';
import type { Mount } from './mounts.ts';
import type { PodRun } from './pod-run.ts';

const RSYNC_IO_ERROR = 11;

/** A pod that copies, or tries a mount. Its command really runs. */
export function isCopyPod({ metadata: { labels = {} } }: Pod): boolean {
  return (
    labels['app.kubernetes.io/managed-by'] === 'kubectl-storage' &&
    labels['app.kubernetes.io/component'] === 'copy'
  );
}

/** The pods of `rehearse`, whose command really runs too. */
export function isRehearsalPod({ metadata: { labels = {} } }: Pod): boolean {
  return (
    labels['app.kubernetes.io/managed-by'] === 'kubectl-storage' &&
    labels['app.kubernetes.io/component'] === 'rehearsal'
  );
}

/** An application gets SIGTERM and its grace period. A copy's shell, as process 1, would ignore the signal. */
async function stop(run: PodRun, child: ChildProcess): Promise<void> {
  await run.until(() => false);
  const graceMs = (run.pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  if (isRehearsalPod(run.pod) && !run.machine.isOff && child.kill('SIGTERM'))
    await once(child, 'exit', { signal: AbortSignal.timeout(graceMs) }).catch(() => undefined);
  child.stdin?.destroy();
}

/** As the kubelet does before any shell sees a word: `$(NAME)` is replaced, and `$$` becomes `$`. */
function expand(word: string, variables: Record<string, string>): string {
  return word.replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) =>
    name === undefined ? '$' : (variables[name] ?? match),
  );
}

/** A folder has no size limit, so a disk that was overfilled is found afterwards. */
async function isOverfull({ folder, readOnly, volume }: Mount): Promise<boolean> {
  if (readOnly) return false;
  const { stdout } = await execute('du', ['-sk', folder]).catch(() => ({ stdout: '0' }));
  return parseInt(stdout) * 1024 > quantity(volume.spec.capacity?.storage);
}

/** Runs the pod's first container as a local process on the disks' folders. Returns its exit status. */
export async function runCopy(run: PodRun, mounts: Mount[]): Promise<number> {
  const { layout } = run.machine.world;
  const [container = { name: '' }] = run.pod.spec.containers;
  const local = new CopyContainer(run, mounts);
  const variables = await local.variables();
  const command = [...(container.command ?? []), ...(container.args ?? [])].map((word) =>
    expand(word, variables),
  );
  if (command[1] === '-c') command[2] = local.preamble + command[2];
  const env = { PATH: environmentOf(layout).PATH, ...variables };
  const child = spawnTethered([...local.asUser, ...command], 'pipe', { env, cwd: local.folder });
  for (const output of [child.stdout, child.stderr]) {
    output?.setEncoding('utf8').on('data', (text: string) => run.log.write(text));
  }
  const closed = once(child, 'close') as Promise<[number | null]>;
  void stop(run, child);
  run.execs = new Execs(local.asUser, { env, cwd: local.folder });
  run.history.startedAt = timestamp();
  run.announce('Started', 'Started container');
  await run.report({ is: 'running', ready: true });
  const [exitCode] = await closed;
  run.execs.killAll();
  run.execs = undefined;
  run.history.message = local.message;
  rmSync(local.folder, { recursive: true, force: true, maxRetries: 3 });
  if (exitCode !== 0 || !(await Promise.all(mounts.map(isOverfull))).includes(true)) return exitCode ?? 137;
  run.log.write('write failed: No space left on device (28)\n');
  return RSYNC_IO_ERROR;
}

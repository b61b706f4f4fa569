import { timestamp } from '../api/events.ts';
import { startWriting } from './lab-log.ts';
import type { Mount } from './mounts.ts';
import type { PodRun } from './pod-run.ts';

const KILLED = 137;
const LINGER_SECONDS = 5;
const FIRST_BACK_OFF_MS = 10_000;
const LAST_BACK_OFF_MS = 300_000;

/** The status with which the process exits by itself, if it does. */
function ownExit(run: PodRun): number | undefined {
  const code = run.misbehaviour('crashLoops') ? '1' : run.misbehaviour('exitCode');
  return code === undefined ? undefined : Number(code);
}

/** Keeps the pod's readiness true to its annotations, also after the node controller has overruled it. */
async function serve(run: PodRun): Promise<void> {
  const warmUpMs = Number(run.misbehaviour('readySeconds') ?? 0) * 1000;
  const ready = () => !run.misbehaviour('neverReady');
  const exits = () => ownExit(run) !== undefined;
  if (warmUpMs > 0 || exits()) {
    await run.report({ is: 'running', ready: false });
    await run.until(exits, warmUpMs);
  }
  while (!run.mustEnd && !exits()) {
    if (!ready()) run.warn('Unhealthy', 'Readiness probe failed: connection refused');
    await run.report({ is: 'running', ready: ready() });
    await run.until(() => exits() || run.looksReady !== ready());
  }
}

async function shutDown(run: PodRun): Promise<number> {
  const { machine } = run;
  const pause = (seconds: number) => machine.world.changes.until(() => machine.isOff, seconds * 1000);
  await machine.notices();
  run.announce('Killing', 'Stopping container');
  const grace = run.pod.metadata.deletionGracePeriodSeconds ?? 0;
  const needed = Number(run.misbehaviour('stopSeconds') ?? 0);
  const forced = () => run.gone || run.pod.metadata.deletionGracePeriodSeconds === 0;
  await machine.world.changes.until(() => machine.isOff || forced(), Math.min(needed, grace) * 1000);
  await machine.world.changes.until(() => machine.isOff || forced() || !run.misbehaviour('neverStops'));
  if (forced()) await pause(Number(run.misbehaviour('lingerSeconds') ?? LINGER_SECONDS));
  return forced() || needed > grace ? KILLED : 0;
}

async function runOnce(run: PodRun, mounts: Mount[]): Promise<number> {
  run.history.startedAt = timestamp();
  run.announce('Started', 'Started container');
  run.log.write(`${run.pod.metadata.name} started\n`);
  const writers = mounts.filter(({ readOnly }) => !readOnly).map((mount) => startWriting(run.pod, mount));
  await serve(run);
  const exitCode = ownExit(run) ?? (await shutDown(run));
  for (const stop of writers) stop();
  run.log.write(exitCode === 0 ? 'stopped\n' : `fatal: exiting with status ${exitCode}\n`);
  return exitCode;
}

/** Stands in for any pod's containers: it writes to the pod's disks until it ends. Returns its exit status. */
export async function runWriter(run: PodRun, mounts: Mount[]): Promise<number> {
  const { restartPolicy } = run.pod.spec;
  for (let backOff = FIRST_BACK_OFF_MS; ; backOff = Math.min(backOff * 2, LAST_BACK_OFF_MS)) {
    const exitCode = await runOnce(run, mounts);
    const restarts = restartPolicy === 'Always' || (restartPolicy === 'OnFailure' && exitCode !== 0);
    if (run.mustEnd || !restarts) return exitCode;
    // The kubelet's first restart is immediate, so a pod in back-off has always been restarted.
    run.history.restarts += 1;
    run.warn('BackOff', 'Back-off restarting failed container');
    await run.report({ is: 'crashed', exitCode });
    await run.until(() => ownExit(run) === undefined, backOff);
    await run.machine.notices();
    if (run.mustEnd) return exitCode;
  }
}

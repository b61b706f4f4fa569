import { awaitConfiguration } from './configuration.ts';
import { isCopyPod, runCopy } from './copy-process.ts';
import { PodMounts } from './mounts.ts';
import type { PodRun } from './pod-run.ts';
import { runWriter } from './writer-process.ts';

/** Takes a pod through the kubelet's order: mount, run, report its end, unmount, remove. */
export async function runPod(run: PodRun): Promise<void> {
  const mounts = new PodMounts(run);
  await run.report({ is: 'waiting', reason: 'ContainerCreating' });
  await mounts.mountAll();
  await awaitConfiguration(run);
  const runProcess = isCopyPod(run.pod) ? runCopy : runWriter;
  const exitCode = run.mustEnd ? 137 : await runProcess(run, mounts.mounted);
  run.log.end();
  await run.report({ is: 'ended', exitCode });
  await mounts.unmountAll();
  await run.remove();
}

import { UNREACHABLE_REGISTRY } from '../annotations.ts';
import { awaitConfiguration } from './configuration.ts';
import { isCopyPod, isRehearsalPod, runCopy } from './copy-process.ts';
import { PodMounts } from './mounts.ts';
import type { PodRun } from './pod-run.ts';
import { runWriter } from './writer-process.ts';

/** Nothing is pulled, but a pod can be kept waiting as if its registry were out of reach. */
async function pullImage(run: PodRun): Promise<void> {
  const registry = run.pod.metadata.labels?.[UNREACHABLE_REGISTRY];
  if (!registry || !run.pod.spec.containers.some(({ image }) => image?.startsWith(`${registry}/`))) return;
  await run.report({ is: 'waiting', reason: 'ImagePullBackOff' });
  await run.until(() => false);
}

/** Takes a pod through the kubelet's order: mount, run, report its end, unmount, remove. */
export async function runPod(run: PodRun): Promise<void> {
  const mounts = new PodMounts(run);
  await run.report({ is: 'waiting', reason: 'ContainerCreating' });
  await mounts.mountAll();
  await awaitConfiguration(run);
  await pullImage(run);
  const runProcess = isCopyPod(run.pod) || isRehearsalPod(run.pod) ? runCopy : runWriter;
  const exitCode = run.mustEnd ? 137 : await runProcess(run, mounts.mounted);
  run.log.end();
  await run.report({ is: 'ended', exitCode });
  await mounts.unmountAll();
  await run.remove();
}

// A node unmounts a block device only after the pod has gone, and with no attachment nothing shows that. The next pod
// may start on another node, so the disks of our own pods get the same allowance as those of the application.
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { TimedOut } from '../../kube/client/until.ts';
import { ref } from '../../kube/objects/kinds.ts';
import { claimsOfPod, mayHoldVolumes } from '../../kube/objects/pods.ts';
import type { KubeObject, Pod } from '../../kube/objects/types.ts';
import { unstageSeconds } from '../../kube/objects/unstage.ts';
import { describeUnstage } from '../shared/unmount.ts';
import type { StepContext } from '../step.ts';

/** A timer may fire a little early. */
const SLACK_MS = 50;

async function secondsOf(
  claim: string,
  unattached: KubeObject[],
  { cluster, namespace }: StepContext,
): Promise<number> {
  const name = (await cluster.get(ref('PersistentVolumeClaim', claim, namespace)))?.spec.volumeName;
  const volume = name ? await ignoreStatus([403], cluster.get(ref('PersistentVolume', name))) : undefined;
  const driver = unattached.find(({ metadata }) => metadata.name === volume?.spec.csi?.driver);
  return (volume && driver && unstageSeconds(volume, driver)) ?? 0;
}

/** The time to allow for the pod's disks. One that another pod goes on using is not unmounted. */
export async function allowanceMs(pod: Pod, context: StepContext): Promise<number> {
  const inUse = context.cluster
    .informer('Pod', context.namespace)
    .items.filter(
      (one) => one.metadata.name !== pod.metadata.name && one.spec.nodeName && mayHoldVolumes(one),
    )
    .flatMap((one) => claimsOfPod(one));
  const claims = claimsOfPod(pod).filter((claim) => !inUse.includes(claim));
  if (claims.length === 0) return 0;
  // The plan has said what cannot be read. A driver counts here only if it is known to attach nothing.
  const drivers = (await ignoreStatus([403], context.cluster.list('CSIDriver'))) ?? [];
  const unattached = drivers.filter(({ spec }) => spec.attachRequired === false);
  if (unattached.length === 0) return 0;
  const seconds = await Promise.all(claims.map((claim) => secondsOf(claim, unattached, context)));
  return 1000 * Math.max(...seconds);
}

/** Fails if the step has a deadline that comes first. */
export async function allowForUnstage(timeoutMs: number, context: StepContext): Promise<void> {
  if (timeoutMs <= 0) return;
  const end = performance.now() + timeoutMs;
  const what = describeUnstage(timeoutMs);
  await context.until({ informers: [], outstanding: () => what, timeoutMs }).catch((error: unknown) => {
    if (!(error instanceof TimedOut) || performance.now() < end - SLACK_MS) throw error;
  });
}

/** An earlier run may have been killed during its own allowance, which began before this process did. */
export async function allowForEarlierRun(pod: Pod, context: StepContext): Promise<void> {
  if (context.stamp.epoch === 1) return;
  await allowForUnstage((await allowanceMs(pod, context)) - performance.now(), context);
}

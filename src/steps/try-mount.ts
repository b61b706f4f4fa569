import * as z from 'zod/mini';
import { whyNotReady } from '../kube/client/diagnosis.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { isFinished } from '../kube/objects/pods.ts';
import type { Pod } from '../kube/objects/types.ts';
import { Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { podTarget } from '../storage/fields.ts';
import { COPIES_AT_ONCE } from './copy.ts';
import { createAs } from './copying/pod-life.ts';
import { stateOf } from './copying/pod-watch.ts';
import { removeCopyPods } from './copying/run-pods.ts';
import { creationOf } from './create.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

const tryMountSchema = z.strictObject({
  action: z.literal('try-mount'),
  pod: podTarget,
  manifest: z.string(),
  /** What the pod mounts, for the step's description. */
  remark: z.string(),
});
type TryMount = z.infer<typeof tryMountSchema>;

/**
 * Waiting reasons that prove the mount worked: the kubelet pulls the image and creates the container only after it has
 * mounted the volumes.
 */
const AFTER_MOUNTING = /Image|^CreateContainer|^RunContainerError$/;

/** The container need not run, so the trial works with an image that has no such command, or cannot be pulled. */
export function hasMounted(pod: Pod): boolean {
  const { running, terminated, waiting } = stateOf(pod) ?? {};
  if (terminated) return terminated.reason !== 'ContainerStatusUnknown';
  return running !== undefined || AFTER_MOUNTING.test(waiting?.reason ?? '');
}

async function awaitMount({ pod }: TryMount, context: StepContext): Promise<void> {
  const uid = (await context.cluster.get(pod))?.metadata.uid;
  const pods = context.cluster.informer('Pod', pod.namespace);
  const next = [
    'A driver may still be filling the volume. To see what the pod waits for:',
    shell`kubectl describe ${kubectlArgs(pod)}`,
  ];
  let wasSeen = uid === undefined;
  const outstanding = () => {
    const found = pods.find(pod.name);
    const live = found?.metadata.uid === uid ? found : undefined;
    if (live && hasMounted(live)) return undefined;
    // The watch may not have reported a new pod yet, so the pod counts as deleted only after the watch has shown it.
    if (live ? (live.metadata.deletionTimestamp ?? isFinished(live)) : wasSeen)
      throw new Failure(`${kindName(pod)} was deleted or evicted before it had mounted the new volume.`);
    wasSeen ||= live !== undefined;
    return {
      what: `${kindName(pod)} has not mounted the new volume${live ? `: ${whyNotReady(live)}` : ''}`,
      next,
    };
  };
  await context.until({ informers: [pods], outstanding });
}

/** Some drivers report a restored volume as Bound, and attach it only once they have filled it. */
export const tryMount = defineStep(tryMountSchema, {
  describe: ({ remark }) => `Check that a pod can mount ${remark}`,
  kubectl: ({ pod }) => [
    creationOf(pod),
    shell`kubectl wait ${kubectlArgs(pod)} --for=condition=PodReadyToStartContainers`,
    shell`kubectl delete ${kubectlArgs(pod)}`,
  ],
  writes: ({ pod }) => [writing('create', pod), writing('delete', pod)],
  reads: (_, namespace) => [...watching(['Pod', 'ResourceQuota'], namespace), ...watching(['Node'])],
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    await removeCopyPods(step, context);
    await createAs(step.manifest, (planned) => planned, context);
    await awaitMount(step, context);
    await removeCopyPods(step, context);
  },
});

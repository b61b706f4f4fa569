import * as z from 'zod/mini';
import { claimTarget } from '../bookkeeping/fields.ts';
import { placeholder } from '../bookkeeping/placeholders.ts';
import { isTarget } from '../bookkeeping/stamp.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { deletionCommand } from '../kube/objects/volumes.ts';
import { shell } from '../messages/shell.ts';
import { awaitBound } from './create.ts';
import { endsInTime } from './shared/backoff.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

/** How long a rollback waits for a volume that may still be provisioning. The driver may never create it. */
const LATE_VOLUME_MS = 5000;

const adoptVolumeSchema = z.strictObject({
  action: z.literal('adopt-volume'),
  /** A claim that the plan creates. */
  claim: claimTarget,
  /** The number in the volume's placeholder. */
  number: z.number(),
});
type AdoptVolume = z.infer<typeof adoptVolumeSchema>;

async function volumeOf({ claim }: AdoptVolume, context: StepContext): Promise<string | undefined> {
  const read = async () => {
    const live = await context.cluster.get(claim);
    return live && isTarget(live, claim, context.stamp) ? live.spec : undefined;
  };
  const before = await read();
  if (before?.volumeName ?? (!before && context.rollingBack)) return before?.volumeName;
  if (context.rollingBack) await endsInTime(awaitBound(claim, context, LATE_VOLUME_MS));
  else await awaitBound(claim, context);
  return (await read())?.volumeName;
}

async function reportRetainedVolume(name: string | undefined, context: StepContext): Promise<void> {
  const volume = name && (await context.cluster.get(ref('PersistentVolume', name)));
  if (!volume) return;
  const fix = ['Once you need nothing on it:', deletionCommand(volume)];
  context.notice(`The new volume, ${kindName(volume)}, is retained.`, fix);
}

/** Records which volume was provisioned for a new claim, and stamps it so that later steps may change it. */
export const adoptVolume = defineStep(adoptVolumeSchema, {
  describe: ({ claim, number }) =>
    `Record the volume of ${kindName(claim)}, shown here as ${placeholder('NEW-VOLUME', number)}`,
  kubectl: ({ claim }) => [shell`kubectl get ${kubectlArgs(claim)} -o 'jsonpath={.spec.volumeName}'`],
  writes: ({ number }) => [writing('patch', ref('PersistentVolume', placeholder('NEW-VOLUME', number)))],
  reads: ({ claim }) => watching(['PersistentVolumeClaim'], claim.namespace),
  async isDone({ claim }, { cluster }) {
    const live = await cluster.get(claim);
    return !live || live.spec.volumeName !== undefined;
  },
  async run(step, context) {
    const key = placeholder('NEW-VOLUME', step.number);
    const name = await volumeOf(step, context);
    if (name) {
      await context.names.set(key, name);
      await context.change(ref('PersistentVolume', name), () => undefined, { stamp: true });
    }
    if (context.rollingBack) await reportRetainedVolume(context.names.of(key), context);
  },
});

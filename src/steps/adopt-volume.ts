import * as z from 'zod/mini';
import { claimTarget } from '../bookkeeping/fields.ts';
import { placeholder } from '../bookkeeping/placeholders.ts';
import { isTarget } from '../bookkeeping/stamp.ts';
import { TimedOut } from '../kube/client/until.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { deletionCommand } from '../kube/objects/volumes.ts';
import { shell } from '../messages/shell.ts';
import { awaitBound } from './create.ts';
import { watching, writing, type StepContext, type StepDefinition } from './step.ts';

/** How long a rollback gives a driver that may be making the volume just now. It may never make one. */
const LATE_VOLUME_MS = 5000;

export const adoptVolumeSchema = z.strictObject({
  action: z.literal('adopt-volume'),
  /** One that the plan creates. */
  claim: claimTarget,
  /** Of the volume's placeholder. */
  number: z.number(),
});
type AdoptVolume = z.infer<typeof adoptVolumeSchema>;

async function volumeOf({ claim }: AdoptVolume, context: StepContext): Promise<string | undefined> {
  const read = async (): Promise<{ volumeName?: string } | undefined> => {
    const live = await context.cluster.get(claim);
    return live && isTarget(live, claim, context.stamp) ? live.spec : undefined;
  };
  const before = await read();
  if (before?.volumeName ?? (!before && context.undoing)) return before?.volumeName;
  try {
    await awaitBound(claim, context, context.undoing ? LATE_VOLUME_MS : context.timeoutMs);
  } catch (error) {
    if (!(context.undoing && error instanceof TimedOut)) throw error;
  }
  return (await read())?.volumeName;
}

async function tellOfLeftover(name: string | undefined, context: StepContext): Promise<void> {
  const volume = name && (await context.cluster.get(ref('PersistentVolume', name)));
  if (!volume) return;
  const fix = ['Once you need nothing on it:', deletionCommand(volume)];
  context.notice(`The new volume, ${kindName(volume)}, is retained.`, fix);
}

/** Learns which volume a new claim has been given, and stamps it, so that later steps may touch it. */
export const adoptVolume: StepDefinition<AdoptVolume> = {
  describe: ({ claim, number }) =>
    `Note the volume of ${kindName(claim)}, here called ${placeholder('NEW-VOLUME', number)}`,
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
    if (context.undoing) await tellOfLeftover(context.names.of(key), context);
  },
};

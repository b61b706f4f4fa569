import { randomUUID } from 'node:crypto';
import * as z from 'zod/mini';
import { anyTarget, ownerReference } from '../bookkeeping/fields.ts';
import { isTarget } from '../bookkeeping/stamp.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import type { KubeObject, OwnerReference } from '../kube/objects/types.ts';
import { shell } from '../messages/shell.ts';
import { writing, type StepContext, type StepDefinition } from './step.ts';

export const setOwnersSchema = z.strictObject({
  action: z.literal('set-owners'),
  object: anyTarget,
  remove: z.array(ownerReference),
  /** An owner that the operation creates has an empty uid. */
  add: z.array(ownerReference),
});
type SetOwners = z.infer<typeof setOwnersSchema>;

const sameOwner = (a: OwnerReference, b: OwnerReference): boolean => a.kind === b.kind && a.name === b.name;

function owns(owner: OwnerReference, object: KubeObject): boolean {
  return object.metadata.ownerReferences?.some((other) => sameOwner(owner, other)) ?? false;
}

/** A reference to an owner that is gone would have the object collected at once. */
async function livingOwners({ object, add }: SetOwners, context: StepContext): Promise<OwnerReference[]> {
  const findLive: OwnerReference[] = [];
  for (const owner of add) {
    const live = await ignoreStatus([403], context.cluster.getOwner(owner, object.namespace));
    if (live && !live.metadata.deletionTimestamp && isTarget(live, owner, context.stamp)) {
      findLive.push({ ...owner, uid: live.metadata.uid ?? '' });
    } else {
      context.notice(
        `${kindName(owner)} is gone or cannot be read, so it is not made the owner of ${kindName(object)}.`,
      );
    }
  }
  return findLive;
}

export const setOwners: StepDefinition<SetOwners> = {
  describe: ({ object, remove, add }) =>
    add.length > 0
      ? `Make ${add.map(kindName).join(', ')} the owner of ${kindName(object)}`
      : `Detach ${kindName(object)} from its owner, ${remove.map(kindName).join(', ')}`,
  kubectl: ({ object, add }) => {
    const ownerReferences =
      add.length > 0 ? add.map((owner) => ({ ...owner, uid: owner.uid || 'UID' })) : null;
    return [
      shell`kubectl patch ${kubectlArgs(object)} --type=merge -p ${JSON.stringify({ metadata: { ownerReferences } })}`,
    ];
  },
  writes: ({ object }) => [writing('patch', object)],
  reads: () => [],
  async isDone({ object, remove, add }, { cluster }) {
    const live = await cluster.get(object);
    return !live || (add.every((owner) => owns(owner, live)) && !remove.some((owner) => owns(owner, live)));
  },
  preview({ add, remove }, { metadata }) {
    const kept = metadata.ownerReferences?.filter(
      (owner) => ![...add, ...remove].some((other) => sameOwner(owner, other)),
    );
    metadata.ownerReferences = [
      ...(kept ?? []),
      ...add.map((owner) => ({ ...owner, uid: owner.uid || randomUUID() })),
    ];
  },
  makesWorkFor: 'set-owners',
  async run(step, context) {
    await context.change(step.object, async (draft) => {
      const added = await livingOwners(
        { ...step, add: step.add.filter((owner) => !owns(owner, draft)) },
        context,
      );
      const kept = (draft.metadata.ownerReferences ?? []).filter(
        (owner) => !step.remove.some((gone) => sameOwner(owner, gone)),
      );
      const owners = [...kept, ...added];
      draft.metadata.ownerReferences = owners.length > 0 ? owners : undefined;
    });
  },
};

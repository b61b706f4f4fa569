import { randomUUID } from 'node:crypto';
import * as z from 'zod/mini';
import { unless } from '../cluster/api-error.ts';
import { address, spell } from '../model/kinds.ts';
import type { KubeObject, OwnerReference } from '../model/objects.ts';
import { shell } from '../model/shell.ts';
import { isTarget } from '../model/stamp.ts';
import { anyTarget, ownerReference } from '../model/fields.ts';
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
  const living: OwnerReference[] = [];
  for (const owner of add) {
    const live = await unless([403], context.cluster.getOwner(owner, object.namespace));
    if (live && !live.metadata.deletionTimestamp && isTarget(live, owner, context.stamp)) {
      living.push({ ...owner, uid: live.metadata.uid ?? '' });
    } else {
      context.notice(
        `${spell(owner)} is gone or cannot be read, so it is not made the owner of ${spell(object)}.`,
      );
    }
  }
  return living;
}

export const setOwners: StepDefinition<SetOwners> = {
  describe: ({ object, remove, add }) =>
    add.length > 0
      ? `Make ${add.map(spell).join(', ')} the owner of ${spell(object)}`
      : `Detach ${spell(object)} from its owner, ${remove.map(spell).join(', ')}`,
  kubectl: ({ object, add }) => {
    const ownerReferences =
      add.length > 0 ? add.map((owner) => ({ ...owner, uid: owner.uid || 'UID' })) : null;
    return [
      shell`kubectl patch ${address(object)} --type=merge -p ${JSON.stringify({ metadata: { ownerReferences } })}`,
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

import { randomUUID } from 'node:crypto';
import * as z from 'zod/mini';
import { anyTarget, ownerReference } from '../storage/fields.ts';
import { isTarget } from '../storage/stamp.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import type { KubeObject, OwnerReference } from '../kube/objects/types.ts';
import { shell } from '../lib/shell.ts';
import { removeOwners } from './shared/owners.ts';
import { defineStep, writing, type StepContext } from './step.ts';

const setOwnersSchema = z.strictObject({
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

/** The garbage collector would delete an object whose owner is gone, so missing owners are left out. */
async function ownersToAdd({ object, add }: SetOwners, draft: KubeObject, context: StepContext) {
  const existing: OwnerReference[] = [];
  for (const owner of add.filter((one) => !owns(one, draft))) {
    const live = await ignoreStatus([403], context.cluster.getOwner(owner, object.namespace));
    if (live && !live.metadata.deletionTimestamp && isTarget(live, owner, context.stamp)) {
      existing.push({ ...owner, uid: live.metadata.uid ?? '' });
    } else {
      context.notice(
        `${kindName(owner)} is gone or cannot be read, so it is not made the owner of ${kindName(object)}.`,
      );
    }
  }
  return existing;
}

export const setOwners = defineStep(setOwnersSchema, {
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
  makesWorkFor: ['set-owners'],
  async run(step, context) {
    await context.change(step.object, async (draft) => {
      const added = await ownersToAdd(step, draft, context);
      removeOwners(draft, (owner) => step.remove.some((gone) => sameOwner(owner, gone)));
      for (const owner of added) (draft.metadata.ownerReferences ??= []).push(owner);
    });
  },
});

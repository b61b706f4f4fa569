import * as z from 'zod/mini';
import { type Ref, ref, kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import { shell } from '../../lib/shell.ts';
import { defineStep, writing } from '../step.ts';
import { destination, type Destination, commandsAt, accessTo, workAt } from './destination.ts';

const dropPermitSchema = z.strictObject({ action: z.literal('drop-permit'), destination });

export const PERMIT_TYPE = `${OUR_PREFIX}copy-permit`;

/** The Secret by which a later run may write to another namespace or cluster; see commands/copy/permit.ts. */
export function permitOf({ claim, permit = '' }: Destination): Ref<'Secret'> {
  return ref('Secret', permit, claim.namespace);
}

export const dropPermit = defineStep(dropPermitSchema, {
  describe: ({ destination: at }) =>
    `Delete ${kindName(permitOf(at))}${at.place}, which lets a resume go on there`,
  kubectl: ({ destination: at }) => commandsAt(at, [shell`kubectl delete ${kubectlArgs(permitOf(at))}`]),
  writes: () => [],
  reads: () => [],
  atDestination: ({ destination: at }) =>
    accessTo(
      at,
      [writing('delete', permitOf(at))],
      [{ verb: 'create', kind: 'Secret', namespace: at.claim.namespace }],
    ),
  clearsUp: true,
  async run({ destination: at }, context) {
    await workAt(at, context, (there) => there.remove(permitOf(at), ({ type }) => type === PERMIT_TYPE));
  },
});

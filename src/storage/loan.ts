import * as z from 'zod/mini';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import type { Volume } from '../kube/objects/types.ts';
import { parseJson } from '../lib/json.ts';

/** On a Released volume that a copy reads: its `claimRef` and its marks, as they are to be again. */
export const LENT = `${OUR_PREFIX}lent`;

const loanSchema = z.object({
  operation: z.string(),
  /** The temporary claim that gets the volume. */
  borrower: z.object({ name: z.string(), namespace: z.optional(z.string()) }),
  claimRef: z.looseObject({ name: z.string(), namespace: z.string(), uid: z.string() }),
  annotations: z.record(z.string(), z.string()),
});
export type Loan = z.infer<typeof loanSchema>;

export function loanOn({ metadata }: Volume): Loan | undefined {
  return loanSchema.safeParse(parseJson(metadata.annotations?.[LENT])).data;
}

/** The loan, unless someone has given the volume another claim since. Its old marks would then be false. */
export function openLoanOn(volume: Volume): Loan | undefined {
  const loan = loanOn(volume);
  const { name, namespace, uid } = volume.spec.claimRef ?? {};
  const isBorrowed = name === loan?.borrower.name && namespace === loan?.borrower.namespace;
  return isBorrowed || uid === loan?.claimRef.uid ? loan : undefined;
}

/** A lent volume as it will be once the copy has given it back. */
export function asReturned(volume: Volume): Volume | undefined {
  const loan = openLoanOn(volume);
  if (!loan) return undefined;
  const { annotations, claimRef } = loan;
  return { ...volume, metadata: { ...volume.metadata, annotations }, spec: { ...volume.spec, claimRef } };
}

// What the user can choose about a copy of files, for `move` and `copy` alike.
import * as z from 'zod/mini';
import { WRITABLE_MODES } from '../../kube/objects/volumes.ts';
import { UsageError } from '../../lib/errors.ts';
import { METADATA } from '../../steps/copying/protocol.ts';
import { RESOURCES } from './copy-resources.ts';

export const accessMode = z.optional(z.enum(Object.values(WRITABLE_MODES)));

/** Accepts the full name, or the abbreviation that `kubectl get pvc` prints. */
export function parseAccessMode(text: string): z.infer<typeof accessMode> {
  const names = Object.entries(WRITABLE_MODES).find((pair) =>
    pair.some((word) => word.toLowerCase() === text.toLowerCase()),
  );
  if (names) return names[1];
  throw new UsageError(`--access-mode ${JSON.stringify(text)} is not a mode that a copy can be written to.`, [
    `Give one of ${Object.values(WRITABLE_MODES).join(', ')}.`,
  ]);
}

const amounts = z.optional(z.partialRecord(z.enum(RESOURCES), z.string()));

export const copyPodChoices = z.object({
  image: z.optional(z.string()),
  asOwner: z.optional(z.boolean()),
  /** What the user accepts that the copy may lose. */
  discardMetadata: z.optional(z.array(z.enum(METADATA))),
  /** The nodes enforce SELinux, though nothing on them shows it. */
  relabel: z.optional(z.boolean()),
  /** Copy between two pods, even if one node seems able to mount both volumes. */
  network: z.optional(z.boolean()),
  resources: z.optional(z.object({ requests: amounts, limits: amounts })),
});
export type CopyPodChoices = z.infer<typeof copyPodChoices>;

function resourceArgs(resources: NonNullable<CopyPodChoices['resources']>): string[] {
  const list = Object.entries(resources).flatMap(([field, amounts = {}]) =>
    Object.entries(amounts).map((pair) => `${field}.${pair.join('=')}`),
  );
  return list.length > 0 ? ['--copy-resources', list.join()] : [];
}

/** How the options of the copy pods are written, for `asFlags`. */
export const COPY_POD_FLAGS = {
  image: 'image',
  asOwner: 'copy-as-owner',
  discardMetadata: (kinds: string[]): string[] => ['--discard-metadata', kinds.join()],
  relabel: 'selinux-relabel',
  network: 'network-copy',
  resources: resourceArgs,
};

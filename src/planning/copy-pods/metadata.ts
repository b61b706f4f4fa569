import { kindName } from '../../kube/objects/kinds.ts';
import type { StorageClass, Claim } from '../../kube/objects/types.ts';
import { UsageError } from '../../lib/errors.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import type { Invocation } from '../../lib/shell.ts';
import { METADATA, metadataList, type Metadata } from '../../steps/copying/protocol.ts';
import { driverOf } from '../topology.ts';
import type { CopyPodChoices } from './options.ts';

export const EFS_DRIVER = 'efs.csi.aws.com';
const SMB_DRIVERS = ['file.csi.azure.com', 'smb.csi.k8s.io'];
/** With one of these, an SMB mount may keep owners or modes. The trial finds out. */
const KEEPS_OVER_SMB = /\b(modefromsid|idsfromsid|cifsacl|posix|unix|linux)\b/;

/** Parses `--discard-metadata`. */
export function parseMetadata(text: string): Metadata[] {
  const words = text.split(',').map((word) => word.trim());
  const unknown = words.find((word) => !METADATA.some((kind) => kind === word));
  if (unknown === undefined) return metadataList(words);
  throw new UsageError(`--discard-metadata has ${JSON.stringify(unknown)}, which a copy cannot leave out.`, [
    `Give one or more of ${METADATA.join(', ')}, with commas between them.`,
  ]);
}

/** What the class is known to force on every file. */
function forcedBy(storageClass: StorageClass | undefined): Metadata[] {
  const driver = driverOf(storageClass);
  if (driver === EFS_DRIVER) return ['owners'];
  // Azure Files also serves NFS, and disk images with a file system of their own.
  const isOtherKind = Object.entries(storageClass?.parameters ?? {}).some(
    ([name, value]) => /(protocol|fstype)$/i.test(name) && /^(nfs|ext|xfs)/i.test(value),
  );
  const isSmb = SMB_DRIVERS.includes(driver) && !isOtherKind;
  return isSmb && !KEEPS_OVER_SMB.test(storageClass?.mountOptions?.join() ?? '') ? ['owners', 'modes'] : [];
}

/** What a copy to this class is known to lose, beyond what may be discarded. */
export function metadataLost(storageClass: StorageClass | undefined, discard: Metadata[] = []): Metadata[] {
  return forcedBy(storageClass).filter((kind) => !discard.includes(kind));
}

/** `accepting` gives the user's command with these kinds discarded. Without it, nothing can be discarded. */
export function metadataSurvives(
  claim: Claim,
  storageClass: StorageClass | undefined,
  { discardMetadata: discard = [], asOwner }: CopyPodChoices,
  accepting?: (discardMetadata: Metadata[]) => Invocation,
): Finding[] {
  // The one owner may be the application's user, which only the trial can tell.
  if (metadataLost(storageClass, asOwner ? [...discard, 'owners'] : discard).length > 0) {
    const forced = forcedBy(storageClass);
    const message = `Class ${storageClass?.metadata.name} gives all files the same ${forced.join(' and ')}.`;
    const fix = accepting
      ? [
          'If the application does not depend on them, accept that loss. Contents are still verified:',
          accepting(metadataList([...discard, ...forced])),
        ]
      : 'Choose another class. From there, move can take the data to this one.';
    return [error('metadata-lost', kindName(claim), message, fix)];
  }
  if (discard.length === 0) return [];
  const message = `The copy may lose ${discard.join(', ')}. The contents of all files are still verified by checksum.`;
  return [warning('metadata-discarded', '', message)];
}

import { Flags, type Interfaces } from '@oclif/core';
import { given } from '../lib/given.ts';
import { parseResources } from '../planning/copy-pods/copy-resources.ts';
import { parseMetadata } from '../planning/copy-pods/metadata.ts';
import type { CopyPodChoices } from '../planning/copy-pods/options.ts';
import { imageOf } from './flags.ts';

export const accessModeFlag = {
  'access-mode': Flags.string({
    summary: 'ReadWriteOnce, ReadWriteOncePod or ReadWriteMany; as before by default.',
    helpValue: 'MODE',
  }),
};

export const coldFlag = {
  cold: Flags.boolean({ summary: 'Copy nothing while the application runs.' }),
};

/** The ways round what a platform forbids a copy pod. */
export const workaroundFlags = {
  'copy-as-owner': Flags.boolean({ summary: "Copy as the application's user, not as root." }),
  'discard-metadata': Flags.string({
    summary:
      'What the copy may lose: owners, modes, acls, xattrs, hard-links, special-files or times. For shares such as EFS and Azure Files.',
    helpValue: 'LIST',
  }),
  'selinux-relabel': Flags.boolean({
    summary:
      'The nodes enforce SELinux: have the kubelet label the old volume for the copy, in the downtime.',
  }),
  'network-copy': Flags.boolean({
    summary: 'Copy between two pods, so that no node has to mount both volumes.',
  }),
};

export const copyPodFlags = {
  ...workaroundFlags,
  'copy-resources': Flags.string({
    summary: 'The requests and limits of each copy pod, such as cpu=2,memory=4Gi or limits.memory=8Gi.',
    helpValue: 'LIST',
  }),
};

type CopyPodFlags = Partial<Interfaces.InferredFlags<typeof copyPodFlags>> & { image?: string };

export function copyPodChoicesOf(flags: CopyPodFlags): CopyPodChoices {
  return {
    image: imageOf(flags.image),
    asOwner: flags['copy-as-owner'],
    discardMetadata: given(flags['discard-metadata'], parseMetadata),
    relabel: flags['selinux-relabel'],
    network: flags['network-copy'],
    resources: given(flags['copy-resources'], parseResources),
  };
}

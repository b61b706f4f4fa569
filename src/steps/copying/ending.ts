// Says why a copy pod has failed, and which flag would help.
import type { Pod } from '../../kube/objects/types.ts';
import { singleLine } from '../../lib/gutter.ts';
import { causesOf, COPY_CONTAINER, meaningOfExit, metadataList, type Cause } from './protocol.ts';

export interface Explanation {
  cause: string;
  advice: string[];
}

function variableOf({ spec }: Pod, name: string): string {
  const { env } = spec.containers.find((one) => one.name === COPY_CONTAINER) ?? {};
  return env?.find((one) => one.name === name)?.value ?? '';
}

/** What the cluster gives as its reason for ending the pod. Its exit status shows only a signal. */
export function disruptionOf(pod: Pod | undefined): Explanation | undefined {
  const { reason, message, conditions } = pod?.status ?? {};
  const target = conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  const why = reason === 'Evicted' ? (message ?? reason) : (target?.message ?? target?.reason);
  if (why === undefined) return undefined;
  const advice = [
    /ephemeral|emptydir/i.test(why) &&
      'Its lists take about 1 GB for each million files. Pass --copy-resources ephemeral-storage=10Gi.',
    /memory/i.test(why) &&
      'Its page cache counts as its memory. To keep that within a limit, pass --copy-resources memory=2Gi.',
  ];
  return {
    cause: `the cluster ended its pod: ${singleLine(why).trim().replace(/\.$/, '')}`,
    advice: advice.filter((line) => line !== false),
  };
}

function adviceOn(causes: Cause[], pod: Pod): string[] {
  const discarded = variableOf(pod, 'DISCARD').split(',');
  const isAsOwner = variableOf(pod, 'AS_OWNER') !== '';
  const refused = metadataList(causes).filter((kind) => !discarded.includes(kind));
  const advice = [
    refused.length > 0 && [
      `Choose a class that keeps ${refused.join(', ')}. Or accept the loss, and run the same command with:`,
      `--discard-metadata ${metadataList([...discarded, ...refused]).join()}`,
    ],
    causes.includes('symlinks') &&
      'The new volume takes no symbolic links, and a copy never drops one. An SMB class needs the mount option mfsymlinks.',
    causes.includes('unreadable') &&
      `If the nodes enforce SELinux, pass --selinux-relabel. ${isAsOwner ? "Otherwise let the application's user read those files, or have root copy them." : 'If a file server denies root, pass --copy-as-owner.'}`,
    causes.includes('unwritable') &&
      (isAsOwner
        ? 'The application could not write there either. Give its pod a securityContext.fsGroup first, or leave out --copy-as-owner.'
        : 'If a file server denies root, pass --copy-as-owner.'),
  ];
  return advice.flat().filter((line) => line !== false);
}

export function explainEnding(pod: Pod | undefined): Explanation {
  const statuses = pod?.status?.containerStatuses;
  const ending = statuses?.find(({ name }) => name === COPY_CONTAINER)?.state?.terminated;
  return (
    disruptionOf(pod) ?? {
      cause: meaningOfExit(ending?.exitCode ?? NaN),
      advice: pod ? adviceOn(causesOf(ending?.message), pod) : [],
    }
  );
}

import { brief, NONE } from '../../../cli/views/text.ts';
import type { VolumeRow } from '../../audit/report.ts';
import { isObjectName } from '../../../kube/objects/names.ts';
import { formatBytes, quantity } from '../../../kube/objects/quantity.ts';
import { parseSize } from '../../../kube/objects/size.ts';
import type { StorageClass, Volume } from '../../../kube/objects/types.ts';
import { capacityOf } from '../../../kube/objects/volumes.ts';
import { UsageError } from '../../../lib/errors.ts';
import { adviceText } from '../../../lib/shell.ts';
import { askText } from './ask-text.ts';
import { chooseOrSearch, pick, type Choice } from './choose.ts';

const TASK_SUMMARIES = {
  audit: 'show what could lose data or hang',
  df: 'show how full each volume is',
  retain: 'make a disk outlive its claim',
  rename: 'give a claim another name',
  resize: 'grow a claim',
  move: 'copy a claim to another storage class, zone or node',
  'move many': 'copy all claims of one storage class to another',
  snapshot: 'take a snapshot of a claim',
  restore: 'bring a snapshot back',
  rebind: 'rescue a Released volume into a claim',
  migrate: 'rename a StatefulSet or its templates, or change its kind',
  cleanup: 'delete the old volumes and records that operations have left',
};
export type OtherTask = keyof typeof TASK_SUMMARIES;

export function askOtherTask(possible: Record<OtherTask, boolean>): Promise<OtherTask | 'namespace'> {
  const tasks = (Object.keys(TASK_SUMMARIES) as OtherTask[]).filter((task) => possible[task]);
  return chooseOrSearch<OtherTask | 'namespace'>('What would you like to do?', [
    ...tasks.map((task) => ({ value: task, cells: [task, TASK_SUMMARIES[task]] })),
    { value: 'namespace', cells: ['namespace', 'go to another one'], isExit: true },
  ]);
}

export function askClaim<T>(message: string, rows: [T, VolumeRow][], others: Choice<T>[] = []): Promise<T> {
  return pick(message, {
    header: ['CLAIM', 'WORKLOAD', 'SIZE', 'CLASS', 'POLICY'],
    dispensable: ['WORKLOAD'],
    rows: rows.map(([value, row]) => ({
      value,
      cells: [row.claim ?? '', row.workloads[0] ?? NONE, row.size, row.class ?? NONE, row.policy ?? '?'],
    })),
    others,
  });
}

export function askVolume(volumes: Volume[]): Promise<Volume> {
  return pick('Rescue which volume?', {
    header: ['VOLUME', 'WAS CLAIM', 'SIZE', 'CLASS'],
    rows: volumes.map((volume) => {
      const { claimRef, storageClassName } = volume.spec;
      return {
        value: volume,
        cells: [
          brief(volume.metadata.name),
          claimRef?.name ?? NONE,
          capacityOf(volume),
          storageClassName || NONE,
        ],
      };
    }),
  });
}

export function askFromClass(claimsByClass: Map<string, unknown[]>): Promise<string> {
  return pick('Move the claims of which class?', {
    header: ['CLASS', 'CLAIMS HERE'],
    rows: [...claimsByClass].map(([name, { length }]) => ({ value: name, cells: [name, String(length)] })),
  });
}

export function askClass(classes: StorageClass[]): Promise<string> {
  return pick('To which class?', {
    header: ['CLASS', 'PROVISIONER'],
    rows: classes.map(({ metadata: { name }, provisioner }) => ({ value: name, cells: [name, provisioner] })),
  });
}

/** With `replaces`, the name of an existing claim is accepted. */
export function askClaimName(
  message: string,
  taken: Set<string>,
  { suggestion, replaces }: { suggestion?: string; replaces?: boolean } = {},
): Promise<string> {
  return askText({
    message,
    suggestion,
    problem: (name) => {
      if (!isObjectName(name))
        return 'The name must consist of lower-case letters, digits, inner hyphens and dots.';
      return taken.has(name) && !replaces ? 'There is a claim of that name already.' : undefined;
    },
    preview: (name) =>
      taken.has(name) ? `It takes the place of the volume that ${name} has now, which is retained.` : '',
  });
}

export function askLargerSize(present: string): Promise<string> {
  return askText({
    message: `The new size (now ${present}):`,
    problem: (size) => {
      try {
        return quantity(parseSize(size)) > quantity(present) ? undefined : `It must be more than ${present}.`;
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        return [error.message.replace(/^--size /, ''), ...error.next.map((line) => adviceText(line))].join(
          ' ',
        );
      }
    },
    preview: (size) =>
      `It grows by ${formatBytes(quantity(parseSize(size)) - quantity(present))}, and cannot shrink back.`,
  });
}

import { info, type Finding } from '../../lib/findings.ts';
import type { Advice } from '../../lib/shell.ts';
import { cleanupOfCommand, discardDataCommand } from '../../storage/cleanup-commands.ts';
import type { Doubt } from '../../storage/succession.ts';

/** A retired volume that stays. `-o json` prints these. */
export interface Kept {
  namespace: string;
  volume: string;
  why: string;
  /** What the volume holds, worded to complete the sentence "It holds ...". */
  holds: string;
  /** The volume is kept only because its data may exist nowhere else. */
  onlyCopy?: boolean;
  next?: Advice[];
}

export function onlyCopy(namespace: string, volume: string, holds: string, { why, mayPass }: Doubt): Kept {
  const next = [
    ...(mayPass ? ['Once the application runs:', cleanupOfCommand(namespace, [volume])] : []),
    'To delete it although it may be the only copy:',
    discardDataCommand(namespace, volume),
  ];
  return { namespace, volume, why, holds, onlyCopy: true, next };
}

export function keptFinding({ namespace, volume, why, holds, onlyCopy, next }: Kept): Finding {
  const message = `It is kept: ${why}. It holds ${holds}.`;
  return info(onlyCopy ? 'only-copy' : 'volume-kept', `pv/${volume} of ${namespace}`, message, next);
}

import { UsageError } from '../model/errors.ts';
import { parseTarget } from '../model/targets.ts';
import type { RequestFor } from '../model/request.ts';
import type { WriteOptions } from './job.ts';
import { operate } from './operate.ts';
import type { Session } from './session.ts';

type Choices = Omit<RequestFor<'rebind'>, 'command' | 'volume' | 'claim'>;

export function rebind(
  session: Session,
  words: string[],
  choices: Choices,
  options: WriteOptions,
): Promise<number> {
  const { namespace } = session.cluster;
  if (words.length < 2)
    throw new UsageError('Name the volume, and the claim that is to have it.', [
      'kubectl storage rebind pv/NAME CLAIM',
    ]);
  const volume = parseTarget(words.slice(0, -1), ['PersistentVolume'], namespace, 'PersistentVolume');
  const claim = parseTarget(words.slice(-1), ['PersistentVolumeClaim'], namespace, 'PersistentVolumeClaim');
  return operate(
    session,
    [{ command: 'rebind', volume: volume.name, claim: claim.name, ...choices }],
    options,
  );
}

import { UsageError } from '../model/errors.ts';
import { parseTarget, validName } from '../model/targets.ts';
import type { RequestFor } from '../model/request.ts';
import type { WriteOptions } from './job.ts';
import { operate } from './operate.ts';
import type { Session } from './session.ts';

type Choices = Omit<RequestFor<'rename'>, 'command' | 'claim' | 'to'>;

export function rename(
  session: Session,
  words: string[],
  choices: Choices,
  options: WriteOptions,
): Promise<number> {
  const { namespace } = session.cluster;
  if (words.length < 2)
    throw new UsageError('Name the claim, and its new name.', ['kubectl storage rename pvc/OLD NEW']);
  const claimNamed = (some: string[]): string =>
    parseTarget(some, ['PersistentVolumeClaim'], namespace, 'PersistentVolumeClaim').name;
  const [claim, to] = [claimNamed(words.slice(0, -1)), claimNamed(words.slice(-1))];
  const destination = validName(choices.toNamespace ?? namespace, 'namespace');
  const toNamespace = destination === namespace ? undefined : destination;
  if (claim === to && !toNamespace)
    throw new UsageError(`pvc/${claim} has that name already.`, ['Give another, or pass --to-namespace.']);
  return operate(session, [{ command: 'rename', claim, to, ...choices, toNamespace }], options);
}

import { UsageError } from '../model/errors.ts';
import { spell } from '../model/kinds.ts';
import { parseSize } from '../model/size.ts';
import { parseTarget } from '../model/targets.ts';
import type { RequestFor } from '../model/request.ts';
import type { WriteOptions } from './job.ts';
import { operate } from './operate.ts';
import type { Session } from './session.ts';

type Choices = Omit<RequestFor<'resize'>, 'command' | 'target'>;

export function resize(
  session: Session,
  words: string[],
  choices: Choices,
  options: WriteOptions,
): Promise<number> {
  const target = parseTarget(
    words,
    ['StatefulSet', 'Deployment', 'PersistentVolumeClaim'],
    session.cluster.namespace,
  );
  if (choices.template !== undefined && target.kind !== 'StatefulSet')
    throw new UsageError(`${spell(target)} has no claim templates.`, [
      'Leave --template out, or name a StatefulSet.',
    ]);
  return operate(
    session,
    [{ command: 'resize', target, ...choices, size: parseSize(choices.size) }],
    options,
  );
}

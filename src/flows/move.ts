import { UsageError } from '../model/errors.ts';
import { parseSize } from '../model/size.ts';
import { parseTarget, validName } from '../model/targets.ts';
import { WRITABLE_MODES } from '../model/volumes.ts';
import type { RequestFor } from '../model/request.ts';
import type { WriteOptions } from './job.ts';
import { operate } from './operate.ts';
import type { Session } from './session.ts';

type Request = RequestFor<'move'>;
/** As they were typed. */
type MoveOptions = Omit<Request, 'command' | 'target' | 'accessMode'> & { accessMode?: string };

/** In full, or as `kubectl get pvc` abbreviates it. */
function parseAccessMode(text: string): Request['accessMode'] {
  const spellings = Object.entries(WRITABLE_MODES).find((pair) =>
    pair.some((word) => word.toLowerCase() === text.toLowerCase()),
  );
  if (spellings) return spellings[1];
  throw new UsageError(`--access-mode ${JSON.stringify(text)} is not a mode that a copy can be written to.`, [
    `Give one of ${Object.values(WRITABLE_MODES).join(', ')}.`,
  ]);
}

function validImage(image: string): string {
  if (/^\w[\w./:@-]{0,511}$/.test(image)) return image;
  throw new UsageError(`--image ${JSON.stringify(image)} is not the name of an image.`, [
    'Write it like registry.example.com/tools/rsync:3.4.',
  ]);
}

export function move(
  session: Session,
  words: string[],
  options: MoveOptions,
  write: WriteOptions,
): Promise<number> {
  const { className, size, accessMode, image } = options;
  const request: Request = {
    ...options,
    command: 'move',
    target: parseTarget(
      words,
      ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'],
      session.cluster.namespace,
    ),
    className: validName(className, 'class name'),
    size: size === undefined ? undefined : parseSize(size),
    accessMode: accessMode === undefined ? undefined : parseAccessMode(accessMode),
    image: image === undefined ? undefined : validImage(image),
  };
  return operate(session, [request], write);
}

import { restoreCommand } from '../../planning/snapshots.ts';
import { pairsOf, type RestoreRequest } from './request.ts';

/** The command of the whole request, so that advice drops none of its options. */
export function commandOf(request: RestoreRequest, namespace: string, pairs = pairsOf(request)): string {
  const { className, size, node, image, replace, alone, discardWrites, sourcePaused } = request;
  const flags = Object.entries({
    replace,
    alone,
    'discard-writes': discardWrites,
    class: className,
    size,
    node,
    image,
    'source-paused': sourcePaused,
  }).flatMap(([flag, value]) => (value ? [`--${flag}`, ...(value === true ? [] : [value])] : []));
  return restoreCommand(pairs, flags, namespace);
}

import { STOPPING_FLAGS } from '../../engine/plan/request.ts';
import { type Invocation, asFlags, asRepeat } from '../../lib/shell.ts';
import { restoreCommand } from '../../planning/snapshots.ts';
import { pairsOf, type RestoreRequest } from './request.ts';

/** The restore command with all of the request's options, so that advice does not drop any. */
export function commandOf(request: RestoreRequest, namespace: string, pairs = pairsOf(request)): Invocation {
  const flags = asFlags<Omit<RestoreRequest, 'command' | 'snapshot' | 'claim' | 'others'>>(request, {
    replace: 'replace',
    alone: 'alone',
    discardWrites: 'discard-writes',
    className: 'class',
    size: 'size',
    node: 'node',
    image: 'image',
    restoreReclaimPolicy: 'restore-reclaim-policy',
    ...STOPPING_FLAGS,
  });
  return asRepeat(restoreCommand(pairs, flags, namespace));
}

import { validName } from '../../cli/targets.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { UsageError } from '../../lib/errors.ts';
import { given } from '../../lib/given.ts';
import { parseAccessMode } from '../../planning/copy-pods/options.ts';
import { type Ends, parseOperands } from './operands.ts';
import type { CopyRequest } from './request.ts';

/** The options as typed, before validation. */
export type CopyOptions = Omit<CopyRequest, 'command' | keyof Ends | 'toCluster' | 'accessMode'> & {
  accessMode?: string;
};

function refuseAny(flags: Record<string, unknown>, why: string, fix = 'Leave it out.'): void {
  const [given] = Object.entries(flags).find(([, value]) => value !== undefined && value !== false) ?? [];
  if (given) throw new UsageError(`--${given} ${why}.`, [fix]);
}

/** Refuses a flag that would have no effect on these ends. */
function assertFit({ target, from, to }: Ends, options: CopyOptions): void {
  const { stop, leaveStopped, fromSnapshot, live, cold, className, size } = options;
  const place = { 'to-namespace': options.toNamespace, 'to-context': options.toContext };
  const ofStop = { 'leave-stopped': leaveStopped, stop };
  const ofClaim = {
    class: className,
    size,
    'access-mode': options.accessMode,
    'restore-reclaim-policy': options.restoreReclaimPolicy,
  };
  if (from)
    refuseAny(place, 'is for a source in a cluster', 'Choose where the claim is with -n and --context.');
  if (from) refuseAny({ ...ofStop, 'from-snapshot': fromSnapshot, live }, 'is for a source in a cluster');
  if (to) refuseAny({ ...place, ...ofClaim }, 'is for a copy to a claim');
  if (from ?? to)
    refuseAny(
      { 'discard-metadata': options.discardMetadata, 'network-copy': options.network },
      'is for a copy from one volume to another',
    );
  if (target.kind === 'PersistentVolume')
    refuseAny(
      { ...ofStop, 'from-snapshot': fromSnapshot },
      'is not for a Released volume, which nothing uses',
    );
  if (stop ?? leaveStopped)
    refuseAny(
      { 'from-snapshot': fromSnapshot, live },
      'keeps the application running',
      'Leave out that flag, or the stop.',
    );
  else refuseAny({ cold, 'source-paused': options.sourcePaused }, 'is for --stop');
  if (!fromSnapshot) refuseAny({ 'snapshot-class': options.snapshotClass }, 'is for --from-snapshot');
  if (options.toContext === '') throw new UsageError('--to-context needs the name of a context.');
}

export function parseRequest(words: string[], options: CopyOptions, namespace: string): CopyRequest {
  const asked = given(options.toNamespace, (text) => validName(text, 'namespace'));
  const toNamespace = asked === namespace ? undefined : asked;
  const ends = parseOperands(words, namespace, (toNamespace ?? options.toContext) !== undefined);
  assertFit(ends, options);
  return {
    command: 'copy',
    ...ends,
    ...options,
    toNamespace,
    stop: options.stop ?? options.leaveStopped,
    className: given(options.className, (text) => validName(text, 'class name')),
    snapshotClass: given(options.snapshotClass, (text) => validName(text, 'class name')),
    size: given(options.size, parseSize),
    accessMode: given(options.accessMode, parseAccessMode),
  };
}

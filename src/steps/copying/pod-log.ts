import { setTimeout as pause } from 'node:timers/promises';
import type { Ref } from '../../kube/objects/kinds.ts';
import { withGutter } from '../../lib/gutter.ts';
import type { StepContext } from '../step.ts';
import { COPY_CONTAINER, PROGRESS_PREFIX, progressOf, STALLED_LINE } from './protocol.ts';

const PLAIN_LINE_EVERY_MS = 30_000;
const RECONNECT_MS = 1000;
const LOG_LINES_SHOWN = 10;

/** A terminal shows every line of progress. A log gets only one now and then. */
export function progressReporter(context: StepContext): (text: string) => void {
  let plainAt = Date.now();
  return (text) => {
    const isDue = Date.now() - plainAt >= PLAIN_LINE_EVERY_MS;
    if (isDue) plainAt = Date.now();
    context.report(text, !isDue);
  };
}

/**
 * Shows the progress that the pod logs, until `signal` is aborted or the pod says that it has stalled. The copy does not
 * depend on its log, so a failure to read it is no error.
 */
export async function showProgress(
  pod: Ref<'Pod'>,
  context: StepContext,
  signal: AbortSignal,
): Promise<'stalled' | undefined> {
  const report = progressReporter(context);
  while (!signal.aborted) {
    try {
      for await (const line of context.cluster.followLog(pod, COPY_CONTAINER, signal)) {
        if (line === STALLED_LINE) return 'stalled';
        const text = progressOf(line);
        if (text !== undefined && !signal.aborted) report(text);
      }
    } catch {
      if (!signal.aborted) context.report('copying; its log cannot be read just now', true);
    }
    await pause(RECONNECT_MS, undefined, { signal }).catch(() => undefined);
  }
  return undefined;
}

export async function lastLogLines(pod: Ref<'Pod'>, { cluster }: StepContext): Promise<string[]> {
  const log = await cluster
    .logTail(pod, { container: COPY_CONTAINER, tailLines: LOG_LINES_SHOWN })
    .catch(() => '');
  const lines = log.split('\n').filter((line) => line !== '' && !line.startsWith(PROGRESS_PREFIX));
  return lines.length > 0 ? ['Its last log lines:', ...lines.map(withGutter)] : [];
}

import { formatDuration } from '../../lib/duration.ts';
import { Failure } from '../../lib/errors.ts';
import type { Advice } from '../../lib/shell.ts';

/** How long a wait may continue after its deadline, to read the objects once more. */
const LAST_LOOK_MS = 15_000;

interface Watched {
  current: boolean;
  failure: unknown;
  refresh(): void;
  on(event: 'change', listener: () => void): unknown;
  off(event: 'change', listener: () => void): unknown;
}

/** What a wait is still waiting for, and what a person could do about it. */
export interface Outstanding {
  what: string;
  next?: Advice[];
}

export interface Wait {
  informers: Watched[];
  /** Called whenever an informer changes and all are current. Returning undefined ends the wait. */
  outstanding(): Outstanding | string | undefined;
  timeoutMs: number;
  /**
   * Set if the caller treats the timeout as a pause and carries on. The objects are then not read again at the
   * deadline.
   */
  isPause?: boolean;
  signal?: AbortSignal;
  onWaiting?: (what: string) => void;
}

export class TimedOut extends Failure {
  constructor(
    message: string,
    next?: Advice[],
    /** What was still being waited for. */
    readonly outstanding = message,
  ) {
    super(message, next);
  }
}

export function gaveUp(timeoutMs: number, { what, next }: Outstanding): TimedOut {
  return new TimedOut(`Gave up after ${formatDuration(timeoutMs)} of waiting: ${what}.`, next, what);
}

/**
 * Waits until nothing is outstanding. At the deadline it reads the objects again before it gives up, because a watch
 * may be dead or this process may have been suspended.
 */
export function until(wait: Wait): Promise<void> {
  const { informers, timeoutMs, isPause, signal, onWaiting } = wait;
  return new Promise((resolve, reject) => {
    let last: Outstanding = { what: 'an answer from the API server' };
    let isOverdue = false;
    const settle = (error?: unknown): void => {
      clearTimeout(deadline);
      signal?.removeEventListener('abort', check);
      for (const informer of informers) informer.off('change', check);
      if (error) reject(error instanceof Error ? error : new Error('The wait was aborted.'));
      else resolve();
    };
    const check = (): void => {
      try {
        signal?.throwIfAborted();
        const broken = informers.find(({ failure }) => failure);
        if (broken) return settle(broken.failure);
        if (!informers.every(({ current }) => current)) return;
        const answer = wait.outstanding();
        if (answer === undefined) return settle();
        const now = typeof answer === 'string' ? { what: answer } : answer;
        if (now.what !== last.what) onWaiting?.(now.what);
        last = now;
        if (isOverdue) giveUp();
      } catch (error) {
        settle(error);
      }
    };
    const giveUp = (): void => settle(gaveUp(timeoutMs, last));
    const lookAgain = (): void => {
      deadline = setTimeout(giveUp, LAST_LOOK_MS);
      if (!isPause) for (const informer of informers) informer.refresh();
      isOverdue = true;
      check();
    };
    let deadline = Number.isFinite(timeoutMs) ? setTimeout(lookAgain, timeoutMs) : undefined;
    signal?.addEventListener('abort', check);
    for (const informer of informers) informer.on('change', check);
    check();
  });
}

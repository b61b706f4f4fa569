import { Failure } from '../../messages/errors.ts';
import { formatDuration } from '../../plumbing/duration.ts';

interface Watched {
  current: boolean;
  failure: unknown;
  on(event: 'change', listener: () => void): unknown;
  off(event: 'change', listener: () => void): unknown;
}

/** What a wait is still waiting for, and what a person could do about it. */
export interface Outstanding {
  what: string;
  next?: string[];
}

export interface Wait {
  informers: Watched[];
  /** Called whenever an informer changes and all are current. Returning undefined ends the wait. */
  outstanding(): Outstanding | string | undefined;
  timeoutMs: number;
  signal?: AbortSignal;
  onWaiting?: (what: string) => void;
}

export class TimedOut extends Failure {}

export function gaveUp(timeoutMs: number, { what, next }: Outstanding): TimedOut {
  return new TimedOut(`Gave up after ${formatDuration(timeoutMs)} of waiting: ${what}.`, next);
}

export function until(wait: Wait): Promise<void> {
  const { informers, timeoutMs, signal, onWaiting } = wait;
  return new Promise((resolve, reject) => {
    let last: Outstanding = { what: 'an answer from the API server' };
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
      } catch (error) {
        settle(error);
      }
    };
    const giveUp = (): void => settle(gaveUp(timeoutMs, last));
    const deadline = Number.isFinite(timeoutMs) ? setTimeout(giveUp, timeoutMs) : undefined;
    signal?.addEventListener('abort', check);
    for (const informer of informers) informer.on('change', check);
    check();
  });
}

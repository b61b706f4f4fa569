import { setMaxListeners } from 'node:events';
import { EXIT, Interrupted } from '../lib/errors.ts';

/**
 * Runs `work` with a signal that Ctrl-C or SIGTERM aborts. A second Ctrl-C or SIGTERM exits at once, which is safe
 * because an operation can be resumed after a kill.
 */
export async function interruptibly<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const interrupt = (): void => {
    if (stop.signal.aborted) process.exit(EXIT.interrupted);
    stop.abort(new Interrupted('Interrupted.'));
  };
  // Ignore SIGHUP: a closed terminal must not leave the application down.
  const carryOn = (): void => undefined;
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt).on('SIGHUP', carryOn);
  try {
    return await work(stop.signal);
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt).off('SIGHUP', carryOn);
  }
}

import { EXIT } from '../lib/errors.ts';

/** The reader went away: `| head`, or a closed terminal. */
const READER_GONE = ['EPIPE', 'EIO', 'ECONNRESET'];

let awaitsStdout = true;

/** For a command that awaits each of its own writes. What is left at the end is for a reader that takes no more. */
export function exitWithoutFlushingStdout(): void {
  awaitsStdout = false;
}

/**
 * Runs `work`, then exits once the output is written. A failed write never stops the work, which may be half way
 * through a migration, but output lost to a full disk fails the run.
 */
export async function runToExit(work: () => Promise<void>): Promise<never> {
  let lost: Error | undefined;
  // oclif's own listener throws for everything but EPIPE.
  process.stdout.removeAllListeners('error').on('error', (error: NodeJS.ErrnoException) => {
    if (!READER_GONE.includes(error.code ?? '')) lost ??= error;
  });
  process.stderr.on('error', () => undefined);
  await work();

  if (awaitsStdout) await flush(process.stdout);
  if (lost) {
    process.stderr.write(`The output could not be written: ${lost.message}\n`);
    process.exitCode ||= EXIT.failed;
  }
  await flush(process.stderr);
  process.exit();
}

/** A write's error event comes a tick after its callback. */
function flush(stream: NodeJS.WriteStream): Promise<void> {
  return new Promise((resolve) => {
    if (stream.writableLength === 0) setImmediate(resolve);
    else stream.write('', () => setImmediate(resolve));
  });
}

import type { Advice } from './shell.ts';

export const EXIT = { done: 0, failed: 1, usage: 2, refused: 3, interrupted: 130 } as const;

/** An expected failure, printed with its next steps and no stack trace. Any other error is a bug. */
export class Failure extends Error {
  readonly exitCode: number = EXIT.failed;

  constructor(
    message: string,
    /** What to do next. */
    readonly next: Advice[] = [],
  ) {
    super(message);
  }
}

/** Bad flags or a bad input file. Nothing was changed. */
export class UsageError extends Failure {
  override readonly exitCode: number = EXIT.usage;
}

/** Going on would be unsafe. Nothing was changed. */
export class Refusal extends Failure {
  override readonly exitCode: number = EXIT.refused;
}

/** The user answered No at the prompt, so this is not shown as an error. */
export class Declined extends Failure {}

export class Interrupted extends Failure {
  override readonly exitCode: number = EXIT.interrupted;
}

/** The operation cannot finish, and a rollback loses nothing, so it is rolled back automatically. */
export class RollbackRequired extends Failure {}

/** Resuming would fail in the same way, so the only advice is the rollback. */
export class CannotResume extends Failure {}

/** An outage was not begun. The application is up, and the operation can be resumed later. */
export class Postponed extends Failure {}

/** The outage should take longer than `--max-downtime` allows. `estimateMs` is Infinity if there is no estimate. */
export class DowntimeTooLong extends Postponed {
  constructor(
    message: string,
    readonly estimateMs: number,
  ) {
    super(message);
  }
}

/** The maintenance window given with `--until` has ended. */
export class WindowEnded extends Postponed {
  constructor(until: number) {
    super(
      `The window ended at ${new Date(until).toISOString().replace(/\.\d+/, '')}, so no further outage is started.`,
    );
  }
}

/** The cause of a failed system call, without its code and path. */
export function systemReason(cause: unknown): string {
  const message = cause instanceof Error ? cause.message : String(cause);
  return /^E[A-Z]+: ([^,]+)/.exec(message)?.[1] ?? message;
}

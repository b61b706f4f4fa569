import type { Estate } from '../checks/audit/estate.ts';
import type { WriteOptions } from './job.ts';
import type { Session } from './session.ts';

/** A namespace, as the wizard has found it. */
export interface Place {
  session: Session;
  estate: Estate;
  write: WriteOptions;
}

/** What the answers come to: a command, and the call that this command makes. */
export interface Task {
  /** Those after `kubectl storage`, less the namespace and the flags that the user gave. */
  words: string[];
  run: () => Promise<number>;
}

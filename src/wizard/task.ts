import type { AuditIndex } from '../audit/audit-index.ts';
import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';

/** A namespace, as the wizard has found it. */
export interface Place {
  session: Session;
  storage: AuditIndex;
  write: WriteOptions;
}

/** What the answers come to: a command, and the call that this command makes. */
export interface Task {
  /** Those after `kubectl storage`, less the namespace and the flags that the user gave. */
  words: string[];
  run: () => Promise<number>;
}

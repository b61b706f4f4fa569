import type { Inventory } from '../../workflow/inventory/inventory.ts';
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';

/** The namespace that the wizard is in, and what was read from it. */
export interface WizardContext {
  session: Session;
  storage: Inventory;
  write: WriteOptions;
}

/** The result of the questions: a command line to show, and the function that runs it. */
export interface Task {
  /** The words after `kubectl storage`, without the namespace and the user's flags. */
  words: string[];
  /** The words after `--`, for another program. */
  passedOn?: string[];
  /** Whether it uses all the flags that the user gave to `migrate`. */
  usesPreset?: boolean;
  run: () => Promise<number>;
}

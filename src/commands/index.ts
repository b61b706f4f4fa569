import type { Command } from '@oclif/core';
import { type OperationDefinition, declareOperations } from '../workflow/operation.ts';
import { Abandon } from './abandon/command.ts';
import { Apply } from './apply/command.ts';
import { Audit } from './audit/command.ts';
import { Cleanup } from './cleanup/command.ts';
import { cleanupOperation } from './cleanup/operation.ts';
import { Convert } from './convert/command.ts';
import { Copy } from './copy/command.ts';
import { copyOperation } from './copy/operation.ts';
import { Df } from './df/command.ts';
import { Diff } from './diff/command.ts';
import { Finish } from './finish/command.ts';
import { migrateOperation } from './migrate/operation.ts';
import { Modify } from './modify/command.ts';
import { modifyOperation } from './modify/operation.ts';
import { Move } from './move/command.ts';
import { moveOperation } from './move/operation.ts';
import { Rebind } from './rebind/command.ts';
import { rebindOperation } from './rebind/operation.ts';
import { Rehearse } from './rehearse/command.ts';
import { Rename } from './rename/command.ts';
import { renameOperation } from './rename/operation.ts';
import { Resize } from './resize/command.ts';
import { resizeOperation } from './resize/operation.ts';
import { Restore } from './restore/command.ts';
import { restoreOperation } from './restore/operation.ts';
import { Resume } from './resume/command.ts';
import { Retain } from './retain/command.ts';
import { retainOperation } from './retain/operation.ts';
import { Rollback } from './rollback/command.ts';
import { Snapshot } from './snapshot/command.ts';
import { snapshotOperation } from './snapshot/operation.ts';
import { Status } from './status/command.ts';
import { UpgradeCommand } from './upgrade/command.ts';
import { Wait } from './wait/command.ts';
import { MigrateOrAsk, Wizard } from './wizard/command.ts';

interface Entry {
  run: Command.Class;
  /** For a command that has a journal. */
  operation?: OperationDefinition;
}

/** The one list of commands. */
const ALL: Record<string, Entry> = {
  abandon: { run: Abandon },
  apply: { run: Apply },
  audit: { run: Audit },
  cleanup: { run: Cleanup, operation: cleanupOperation },
  convert: { run: Convert },
  copy: { run: Copy, operation: copyOperation },
  df: { run: Df },
  diff: { run: Diff },
  finish: { run: Finish },
  migrate: { run: MigrateOrAsk, operation: migrateOperation },
  modify: { run: Modify, operation: modifyOperation },
  move: { run: Move, operation: moveOperation },
  rebind: { run: Rebind, operation: rebindOperation },
  rehearse: { run: Rehearse },
  rename: { run: Rename, operation: renameOperation },
  resize: { run: Resize, operation: resizeOperation },
  restore: { run: Restore, operation: restoreOperation },
  resume: { run: Resume },
  retain: { run: Retain, operation: retainOperation },
  rollback: { run: Rollback },
  snapshot: { run: Snapshot, operation: snapshotOperation },
  status: { run: Status },
  upgrade: { run: UpgradeCommand },
  wait: { run: Wait },
  wizard: { run: Wizard },
};

declareOperations(
  Object.entries(ALL).flatMap(([name, { operation }]) => (operation ? [[name, operation]] : [])),
);

/** The command classes by name, which is the form that oclif loads. */
export const commands = Object.fromEntries(Object.entries(ALL).map(([name, { run }]) => [name, run]));

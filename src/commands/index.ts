import { Apply } from './apply/command.ts';
import { Audit } from './audit/command.ts';
import { Convert } from './convert/command.ts';
import { Df } from './df/command.ts';
import { Cleanup } from './cleanup/command.ts';
import { Move } from './move/command.ts';
import { Rebind } from './rebind/command.ts';
import { Rename } from './rename/command.ts';
import { Resize } from './resize/command.ts';
import { Restore } from './restore/command.ts';
import { Retain } from './retain/command.ts';
import { Snapshot } from './snapshot/command.ts';
import { Abandon } from './abandon/command.ts';
import { Finish } from './finish/command.ts';
import { Resume } from './resume/command.ts';
import { Rollback } from './rollback/command.ts';
import { Status } from './status/command.ts';
import { Wait } from './wait/command.ts';
import { MigrateOrAsk, Wizard } from './wizard/command.ts';

export const commands = {
  abandon: Abandon,
  apply: Apply,
  audit: Audit,
  cleanup: Cleanup,
  convert: Convert,
  df: Df,
  finish: Finish,
  migrate: MigrateOrAsk,
  move: Move,
  rebind: Rebind,
  rename: Rename,
  resize: Resize,
  restore: Restore,
  resume: Resume,
  retain: Retain,
  rollback: Rollback,
  snapshot: Snapshot,
  status: Status,
  wait: Wait,
  wizard: Wizard,
};

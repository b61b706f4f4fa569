import { Apply } from './apply/command.ts';
import { Audit } from './audit/command.ts';
import { Convert } from './convert/command.ts';
import { Df } from './df/command.ts';
import { Cleanup } from './operations/cleanup/command.ts';
import { Move } from './operations/move/command.ts';
import { Rebind } from './operations/rebind/command.ts';
import { Rename } from './operations/rename/command.ts';
import { Resize } from './operations/resize/command.ts';
import { Restore } from './operations/restore/command.ts';
import { Retain } from './operations/retain/command.ts';
import { Snapshot } from './operations/snapshot/command.ts';
import { Abandon } from './recovery/abandon/command.ts';
import { Finish } from './recovery/finish.ts';
import { Resume } from './recovery/resume.ts';
import { Rollback } from './recovery/rollback.ts';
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

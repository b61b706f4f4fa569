import { Audit } from './audit/command.ts';
import { Convert } from './convert/command.ts';
import { Move } from './operations/move/command.ts';
import { Rebind } from './operations/rebind/command.ts';
import { Rename } from './operations/rename/command.ts';
import { Resize } from './operations/resize/command.ts';
import { Retain } from './operations/retain/command.ts';
import { Abandon } from './recovery/abandon/command.ts';
import { Finish } from './recovery/finish.ts';
import { Resume } from './recovery/resume.ts';
import { Rollback } from './recovery/rollback.ts';
import { Status } from './status/command.ts';
import { Wait } from './wait/command.ts';
import { MigrateOrAsk, Wizard } from './wizard/command.ts';

export const commands = {
  abandon: Abandon,
  audit: Audit,
  convert: Convert,
  finish: Finish,
  migrate: MigrateOrAsk,
  move: Move,
  rebind: Rebind,
  rename: Rename,
  resize: Resize,
  resume: Resume,
  retain: Retain,
  rollback: Rollback,
  status: Status,
  wait: Wait,
  wizard: Wizard,
};

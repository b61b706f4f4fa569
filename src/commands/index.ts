import { Abandon } from './abandon.ts';
import { Audit } from './audit.ts';
import { Convert } from './convert.ts';
import { Finish } from './finish.ts';
import { Migrate } from './migrate.ts';
import { Move } from './move.ts';
import { Rebind } from './rebind.ts';
import { Rename } from './rename.ts';
import { Resize } from './resize.ts';
import { Resume } from './resume.ts';
import { Retain } from './retain.ts';
import { Rollback } from './rollback.ts';
import { Status } from './status.ts';
import { Wait } from './wait.ts';
import { Wizard } from './wizard.ts';

export const commands = {
  abandon: Abandon,
  audit: Audit,
  convert: Convert,
  finish: Finish,
  migrate: Migrate,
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

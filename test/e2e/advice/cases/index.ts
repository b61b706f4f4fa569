import { AUDIT } from './audit.ts';
import { CLAIMS } from './claims.ts';
import { MIGRATE } from './migrate.ts';
import { MODIFY } from './modify.ts';
import { MOVE } from './move.ts';
import { RECOVERY } from './recovery.ts';
import { RESIZE } from './resize.ts';
import { RESTORE } from './restore.ts';
import { USERS } from './users.ts';

const TABLES = { AUDIT, CLAIMS, MIGRATE, MODIFY, MOVE, RECOVERY, RESIZE, RESTORE, USERS };

export const CASES = Object.entries(TABLES).flatMap(([table, cases]) =>
  cases.map((one) => ({ ...one, table: table.toLowerCase() })),
);

import { migration, rollbackOf } from './migration.ts';
import { sweep } from './sweep.ts';

await sweep({ name: 'rollback', continues: true, setUp: rollbackOf(migration()) });
await sweep({
  name: 'rollback with no quota headroom',
  continues: true,
  setUp: rollbackOf(migration({ noHeadroom: true })),
});

import { migration } from './migration.ts';
import { sweep } from './sweep.ts';

await sweep({ name: 'migrate', inCi: true, setUp: migration() });
await sweep({ name: 'migrate --claims keep', setUp: migration({ flags: '--claims keep' }) });
await sweep({ name: 'migrate with two claims', setUp: migration({ claims: ['data', 'logs'] }) });
await sweep({ name: 'migrate with no quota headroom', setUp: migration({ noHeadroom: true }) });

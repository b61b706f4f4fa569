import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { IS_ROOT } from '../lab/nodes/ownership.ts';
import { execute, findProgram } from '../lab/tools/programs.ts';

/** pgbench's scale. Each unit is about 16 MB, and the SQLite file is about as large as the PostgreSQL database. */
const SCALE = Number(process.env.BENCH_SCALE ?? 100);
const TRANSACTIONS_PER_SECOND = 20;
/** PostgreSQL refuses to run as root. */
const NOBODY = 65534;

function need(name, path) {
  const program = findProgram(name, path);
  if (program) return program;
  throw new Error(`This benchmark needs ${name}. On Debian or Ubuntu: apt-get install postgresql sqlite3`);
}

/** Debian keeps the server's programs off the PATH. */
function postgresFolder() {
  const root = '/usr/lib/postgresql';
  const folders = existsSync(root) ? readdirSync(root).map((version) => join(root, version, 'bin')) : [];
  return dirname(need('pg_checksums', [...folders, process.env.PATH].join(':')));
}

/**
 * Each database has these, where `volume` is a folder:
 * - `create(volume)`.
 * - `serve(volume)` puts it under load. It resolves to a function that stops it, and resolves to the number of
 *   transactions that were acknowledged.
 * - `check(volume)` fails if it is damaged, and resolves to the number of transactions that it holds.
 */
export function postgres(scratch) {
  const [bin, sockets] = [postgresFolder(), join(scratch, 'sockets')];
  const options = { cwd: sockets, env: { PGHOST: sockets, PGUSER: 'bench', PGDATABASE: 'postgres' } };
  if (IS_ROOT) Object.assign(options, { uid: NOBODY, gid: NOBODY });
  const run = (name, ...args) => execute(join(bin, name), args, options);
  const settings = `-c listen_addresses='' -k '${sockets}' -c max_wal_size=256MB`;
  const start = (volume) =>
    run('pg_ctl', '-D', join(volume, 'pg'), '-o', settings, '-l', 'log', '-w', 'start');
  const stop = (volume) => run('pg_ctl', '-D', join(volume, 'pg'), '-m', 'fast', '-t', '600', '-w', 'stop');
  const running = async (volume, work) => {
    await start(volume);
    return work().finally(() => stop(volume));
  };
  return {
    async create(volume) {
      for (const folder of [sockets, join(volume, 'pg')]) {
        mkdirSync(folder, { mode: 0o700 });
        if (IS_ROOT) chownSync(folder, NOBODY, NOBODY);
      }
      chmodSync(volume, 0o755);
      await run('initdb', '--data-checksums', '-A', 'trust', '-U', 'bench', '-D', join(volume, 'pg'));
      await running(volume, () => run('pgbench', '-i', '-q', '-s', String(SCALE)));
    },
    async serve(volume) {
      await start(volume);
      const args = ['-n', '-R', String(TRANSACTIONS_PER_SECOND), '-T', '3600'];
      // It fails when the server stops under it, and still prints its count.
      const report = new Promise((resolve) =>
        execFile(join(bin, 'pgbench'), args, options, (_, stdout) => resolve(stdout)),
      );
      return async () => {
        await stop(volume);
        return Number(/actually processed: (\d+)/.exec(await report)[1]);
      };
    },
    async check(volume) {
      await run('pg_checksums', '-D', join(volume, 'pg'));
      const count = () => run('psql', '-Atc', 'select count(*) from pgbench_history');
      return Number((await running(volume, count)).stdout);
    },
  };
}

export function sqlite() {
  const [program, rows] = [need('sqlite3'), SCALE * 16_000];
  const query = async (volume, sql) => (await execute(program, ['-bail', join(volume, 'db'), sql])).stdout;
  const transaction =
    `begin; update accounts set data = randomblob(990) where id = (select abs(random()) % ${rows} + 1);
    insert into history values (1); commit; select 'done';` + '\n';
  return {
    create: (volume) =>
      query(
        volume,
        `create table accounts (id integer primary key, data blob); create table history (one);
         insert into accounts select value, randomblob(990) from generate_series(1, ${rows});
         pragma journal_mode = wal;`,
      ),
    serve(volume) {
      const child = spawn(program, ['-bail', join(volume, 'db')], { stdio: ['pipe', 'pipe', 'inherit'] });
      let output = '';
      child.stdout.on('data', (text) => (output += text));
      const load = setInterval(() => child.stdin.write(transaction), 1000 / TRANSACTIONS_PER_SECOND);
      return async () => {
        clearInterval(load);
        child.stdin.end();
        expect(await once(child, 'close')).toEqual([0, null]);
        return output.match(/done/g).length;
      };
    },
    async check(volume) {
      expect(await query(volume, 'pragma quick_check')).toBe('ok\n');
      return Number(await query(volume, 'select count(*) from history'));
    },
  };
}

import { spawn } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import script from '../../src/commands/rehearse/records.sh';
import { faultIn, parseLine } from '../../src/commands/rehearse/records.ts';
import { linesOf } from '../../src/lib/lines.ts';
import { linkBusyBox } from './copy-disks.ts';

test("the rehearsal's application, with BusyBox, finds a second writer and a damaged record", async ({
  onTestFinished,
}) => {
  const root = mkdtempSync(join(tmpdir(), 'records-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const bin = join(root, 'bin');
  linkBusyBox(bin);
  /** Starts the application. `checked` waits for a check that passes the test, and `stop` for the last line. */
  function start(disk) {
    const env = { PATH: bin, MODE: 'write', DISK: disk, EXIT_NO_TOOL: '64' };
    const child = spawn(join(bin, 'sh'), ['-c', script], { env });
    onTestFinished(() => void child.kill('SIGKILL'));
    const lines = linesOf(child.stdout);
    async function until(test) {
      for (;;) {
        const { value, done } = await lines.next();
        expect(done).toBe(false);
        const line = parseLine(value);
        if (test(line)) return line;
      }
    }
    return {
      checked: async (test = () => true) => (await until(({ check }) => check && test(check))).check,
      stop: () => (child.kill('SIGTERM'), until(({ is }) => is === 'stopped')),
    };
  }
  async function checkOnce(disk) {
    const application = start(disk);
    return application.checked().finally(application.stop);
  }
  const [alone, shared] = ['alone', 'shared'].map((name) => mkdtempSync(join(root, name)));

  await checkOnce(alone);
  const second = await checkOnce(alone);
  expect([second.runs.length, faultIn(second, second.runs)]).toEqual([2, undefined]);
  writeFileSync(join(alone, 'records', readdirSync(join(alone, 'records'))[0]), 'altered');
  expect(faultIn(await checkOnce(alone), [])).toMatch(/1 record with a wrong checksum/);

  const first = start(shared);
  await first.checked();
  await checkOnce(shared);
  const after = await first.checked(({ writer, runs }) => runs.length > 1 && runs.at(-1).writer === writer);
  await first.stop();
  expect(faultIn(after, [])).toMatch(/together/);
});

import { spawn } from 'node:child_process';
import { once } from 'node:events';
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
  /** Runs the application until it has checked its records so often, and resolves to the last check. */
  async function checkOn(disk, times = 1) {
    const env = { PATH: bin, MODE: 'write', DISK: disk, EXIT_NO_TOOL: '64' };
    const child = spawn(join(bin, 'sh'), ['-c', script], { env });
    const exited = once(child, 'exit');
    const lines = [];
    for await (const line of linesOf(child.stdout)) {
      lines.push(parseLine(line));
      if (lines.filter((one) => one?.is === 'checked').length === times) child.kill('SIGTERM');
    }
    expect([(await exited)[0], lines.at(-1)]).toEqual([0, { is: 'stopped' }]);
    return lines.findLast(({ is }) => is === 'checked').check;
  }
  const [alone, shared] = ['alone', 'shared'].map((name) => mkdtempSync(join(root, name)));

  const [, ...together] = await Promise.all([checkOn(alone), checkOn(shared, 2), checkOn(shared, 2)]);
  for (const check of together) expect(faultIn(check, [])).toMatch(/together/);
  const second = await checkOn(alone);
  expect([second.runs.length, faultIn(second, second.runs)]).toEqual([2, undefined]);
  writeFileSync(join(alone, 'records', readdirSync(join(alone, 'records'))[0]), 'altered');
  expect(faultIn(await checkOn(alone), [])).toMatch(/1 record with a wrong checksum/);
});

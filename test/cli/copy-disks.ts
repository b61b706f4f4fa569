import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test as base } from 'vitest';
import { causesOf, estimateOf, resultOf } from '../../src/steps/copying/protocol.ts';
import { COPY_SCRIPT } from '../../src/steps/copying/script.ts';
import { describeTree } from '../e2e/support/trees.ts';
import { PRETEND_CHOWN } from '../lab/nodes/ownership.ts';

/** The magic numbers of ext4, XFS and Btrfs. */
export const KEEPS_CTIME = [0xef53, 0x58465342, 0x9123683e].includes(fs.statfsSync(tmpdir()).type);
export const RECORD = '.record';
let senders = 0;

/** The default image has BusyBox's tools, so the tests use those. Debian's build lacks `comm` and `split`. */
const APPLETS =
  `awk cat chmod chown cut date dd du find grep head id ls mkdir mkfifo mktemp rm rmdir sed sh sha256sum
  sleep sort stat sync tail touch tr uniq wc xargs
  ln readlink tar truncate`.split(/\s+/);
export const WITH_GNU = { tools: 'gnu' };

let busyBox;

/** The links lead to a copy of the program, which a pass that runs as another user may read too. */
export function linkBusyBox(bin) {
  // The `busybox` on the PATH may be a script, which would make each of a pass's many commands several times slower.
  busyBox ??= execFileSync('busybox', ['readlink', '/proc/self/exe'], { encoding: 'utf8' }).trim();
  fs.mkdirSync(bin);
  fs.copyFileSync(busyBox, join(bin, 'busybox'));
  for (const name of APPLETS) fs.symlinkSync('busybox', join(bin, name));
}

/** The two volumes of a copy, as folders, and the pods' script on them. */
export class CopyDisks {
  running = new Set();

  constructor(parent = tmpdir()) {
    this.root = fs.mkdtempSync(join(parent, 'copy of-'));
    fs.chmodSync(this.root, 0o777);
    [this.source, this.target, this.keys] = ['source', 'target', 'keys'].map((name) => join(this.root, name));
    for (const folder of [this.source, this.target, this.keys]) fs.mkdirSync(folder);
    linkBusyBox(join(this.root, 'applets'));
    fs.writeFileSync(join(this.keys, 'key'), `copy:${randomBytes(32).toString('hex')}\n`);
  }

  /**
   * `through` is a command to run the shell with, and `before` is put before the script. `channel` is its file
   * descriptor 3. The rest are variables; BusyBox's tools come before those of any `PATH`.
   */
  start(
    PASS,
    {
      through = [],
      tools = process.env.COPY_TOOLS ?? 'busybox',
      before = PRETEND_CHOWN,
      channel = 'ignore',
      PATH = process.env.PATH,
      ...variables
    } = {},
  ) {
    const RESULT = join(this.root, 'result');
    if (PASS !== 'send') fs.rmSync(RESULT, { force: true });
    const env = {
      ...{
        PATH: tools === 'gnu' ? PATH : `${join(this.root, 'applets')}:${PATH}`,
        PASS,
        SOURCE: this.source,
        TARGET: this.target,
        KEYS: this.keys,
        RESULT,
        RECORD,
      },
      ...{ ROOM_KB: '', VERIFY: 'changed', AS_OWNER: '', PEER: '', EARLIER: '', ...variables },
    };
    const [program, ...args] = [...through, 'sh', '-c', before + COPY_SCRIPT];
    const child = spawn(program, args, {
      env,
      cwd: this.root,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', channel],
    });
    const output = { stdout: '', stderr: '' };
    for (const name of Object.keys(output)) child[name].on('data', (text) => (output[name] += text));
    const kill = () => this.running.has(kill) && process.kill(-child.pid, 'SIGKILL');
    this.running.add(kill);
    child.on('exit', () => this.running.delete(kill));
    const ended = once(child, 'close').then(([code]) => {
      const message = fs.existsSync(RESULT) ? fs.readFileSync(RESULT, 'utf8') : '';
      return {
        code,
        ...output,
        result: resultOf(message),
        estimate: estimateOf(message),
        causes: causesOf(message),
      };
    });
    return { child, kill, ended, env };
  }

  run(pass, options) {
    return this.start(pass, options).ended;
  }

  /** Starts the sender. Returns the options of a pass that can reach the old volume only through it. */
  send(options) {
    const ADDRESS = `127.253.${process.pid % 250}.${++senders}`;
    this.start('send', { ...options, ADDRESS });
    return { PEER: ADDRESS, SOURCE: '/nowhere' };
  }

  /** The record takes only files whose ctime is two seconds past. */
  async age() {
    const second = Math.floor(Date.now() / 1000);
    while (Date.now() < (second + 2) * 1000 + 20) await sleep(50);
  }

  async expectSame() {
    expect(await describeTree(this.target)).toEqual(await describeTree(this.source));
  }

  remove() {
    for (const kill of this.running) kill();
    fs.rmSync(this.root, { recursive: true, maxRetries: 3 });
  }
}

export const test = base.extend<{ disks }>({
  async disks({ task }, use) {
    const disks = new CopyDisks();
    await use(disks);
    if (task.result?.state !== 'fail' || !process.env.LAB_KEEP) disks.remove();
  },
});

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { FULL_SUITE } from '../full-suite.ts';
import { KEEPS_CTIME, test } from './copy-disks.ts';

const SEED = Number(process.env.COPY_SEED ?? 1);
const CASES = Number(process.env.COPY_CASES ?? (FULL_SUITE ? 100 : 3));
const FOLDERS = ['a', 'b', 'a/in', 'b/in'];
const FILES = FOLDERS.flatMap((folder) => ['x', 'y', 'z'].map((name) => `${folder}/${name}`));
/** Every file has this size and time, so only its bytes tell it from any other. */
const [BYTES, TIME] = [64, 1e9];
/** But these begin large enough to be patched. */
const isLarge = (name) => name.endsWith('z');
const FILLING = Buffer.alloc(2 ** 20, 'filling');

/** Maps each file, then for each line `INDEX` reads the line after it into that file's memory. */
const MAPPER = `
  my ($mmap, $read) = ${process.arch === 'arm64' ? '(222, 63)' : '(9, 0)'};
  my @at = map { open(my $file, '+<', $_) or die; syscall($mmap, 0, ${BYTES}, 3, 1, fileno($file), 0) } @ARGV;
  syswrite(STDOUT, '.');
  while (sysread(STDIN, my $index, 2)) { syscall($read, 0, $at[$index], 8) == 8 or die; syswrite(STDOUT, '.') }`;

/** Stops before and after each of these commands, until the test lets it go on. */
const STEPWISE = ['rsync', 'sync', 'date', 'xargs']
  .map((name) => `${name}() { pause; command ${name} "$@"; set -- $?; pause; return "$1"; }\n`)
  .join('')
  .concat('pause() { { echo >&9 && read -r _ <&9; } 2>/dev/null; }; exec 9<&3\n');

/** An application that does all it can to hide its writes. */
class Application {
  writes = 0;

  constructor(root) {
    this.at = (name) => join(root, name);
    for (const folder of FOLDERS) fs.mkdirSync(this.at(folder));
    for (const name of FILES) this.write(name);
    this.mapper = spawn('perl', ['-e', MAPPER, ...FILES.map(this.at)]);
  }

  text(bytes) {
    return String(++this.writes).padStart(bytes, '.');
  }

  write(name, time = TIME) {
    if (!fs.existsSync(this.at(name))) fs.writeFileSync(this.at(name), isLarge(name) ? FILLING : '');
    fs.writeFileSync(this.at(name), this.text(BYTES), { flag: 'r+' });
    fs.utimesSync(this.at(name), time, time);
  }

  swap(one, other) {
    for (const [from, to] of [
      [one, 'aside'],
      [other, one],
      ['aside', other],
    ])
      fs.renameSync(this.at(from), this.at(to));
  }

  async change({ kind, file, other }) {
    const [name, second] = [FILES[file], FILES[other]];
    if (kind === 'mmap') {
      this.mapper.stdin.write(String(file).padStart(2, '0') + this.text(8));
      await once(this.mapper.stdout, 'data');
      // Only the first write to a clean page sets the times, and a program can set this one back.
      for (const one of FILES.map(this.at))
        if (fs.statSync(one).mtimeMs !== TIME * 1000) fs.utimesSync(one, TIME, TIME);
    } else if (kind === 'overwrite') this.write(name);
    // Only a file whose size or time differs is patched.
    else if (kind === 'write openly') this.write(name.replace(/.$/, 'z'), TIME + this.writes);
    else if (kind === 'swap folders') this.swap(...(file % 2 ? ['a', 'b'] : ['a/in', 'b/in']));
    else if (name === second) return;
    else if (kind === 'swap files') this.swap(name, second);
    else {
      fs.rmSync(this.at(name));
      if (kind === 'link') fs.linkSync(this.at(second), this.at(name));
      else if (kind === 'part') execFileSync('cp', ['-p', this.at(second), this.at(name)]);
      else this.write(name);
    }
  }

  async stop() {
    this.mapper.stdin.end();
    await once(this.mapper, 'close');
  }
}

/** About as many as a first pass makes before it has saved its record. */
const PAUSES = 29;
const file = fc.nat(FILES.length - 1);
const kind = fc.constantFrom(
  'mmap',
  'mmap',
  'mmap',
  'overwrite',
  'write openly',
  'write openly',
  'swap folders',
  'swap files',
  'link',
  'part',
  'replace',
);
const change = fc.record({ kind, file, other: file });
const changes = (maxLength) => fc.array(change, { maxLength, size: 'max' });
const firstPass = fc.record({
  before: changes(2),
  ages: fc.boolean(),
  during: fc.array(fc.record({ change, pause: fc.nat(PAUSES) }), { maxLength: 4, size: 'max' }),
  killAt: fc.option(fc.nat(PAUSES), { freq: 2, nil: undefined }),
});
const scenario = fc.record({
  mapped: fc.array(file, { maxLength: 4, size: 'max' }),
  passes: fc.array(firstPass, { minLength: 1, maxLength: 2 }),
  afterwards: changes(2),
  /** The application runs again after the final pass, so that is repeated. */
  again: changes(1),
});

async function runFirstPass(disks, app, { before, ages, during, killAt }) {
  for (const one of before) await app.change(one);
  if (ages) await disks.age();
  const { child, kill, ended } = disks.start('first', { before: STEPWISE, channel: 'pipe' });
  const channel = child.stdio[3].on('error', () => undefined);
  let [pauses, queue] = [0, Promise.resolve()];
  channel.on('data', (lines) => {
    for (let left = lines.length; left > 0; left--) {
      const pause = pauses++;
      queue = queue.then(async () => {
        for (const one of during) if (one.pause === pause) await app.change(one.change);
        if (pause === killAt) kill();
        else channel.write('\n');
      });
    }
  });
  const { code, stderr } = await ended;
  await queue;
  expect(killAt === undefined ? [0] : [0, null], stderr).toContain(code);
}

describe.runIf(KEEPS_CTIME).concurrent(`a tree that changes during its copy (COPY_SEED=${SEED})`, () => {
  test.for(fc.sample(scenario, { seed: SEED, numRuns: CASES }))(
    'ends up identical, case %#',
    async ({ mapped, passes, afterwards, again }, { disks }) => {
      const app = new Application(disks.source);
      await once(app.mapper.stdout, 'data');
      try {
        for (const index of mapped) await app.change({ kind: 'mmap', file: index });
        await disks.age();
        for (const pass of passes) await runFirstPass(disks, app, pass);
        for (const index of mapped) await app.change({ kind: 'mmap', file: index });
        for (const one of afterwards) await app.change(one);
      } finally {
        await app.stop();
      }
      let EARLIER = '';
      for (const one of [undefined, ...again]) {
        if (one) await app.change(one.kind === 'mmap' ? { ...one, kind: 'overwrite' } : one);
        const { code, stderr, result } = await disks.run('final', { EARLIER });
        expect({ code, stderr, method: result?.method }).toEqual({ code: 0, stderr: '', method: 'changed' });
        await disks.expectSame();
        EARLIER = result.digest;
      }
    },
  );
});

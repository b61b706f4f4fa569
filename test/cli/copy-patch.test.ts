import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { FULL_SUITE } from '../full-suite.ts';
import { PRETEND_CHOWN } from '../lab/nodes/ownership.ts';
import { KEEPS_CTIME, test, WITH_GNU } from './copy-disks.ts';

const MIB = 2 ** 20;
const PAGE = 8192;

/** Has each rsync that writes add its statistics to the file "written", and each comparison its names to "compared". */
const OBSERVED = `${PRETEND_CHOWN}
  rsync() {
    case $* in
      *--dry-run*--files-from=*) for last; do case $last in --files-from=*) cat "\${last#*=}" >>compared ;; esac; done ;;
      *--dry-run* | --version) ;;
      *) set -- --log-file="$PWD/written" --log-file-format='%b %n' "$@" ;;
    esac
    command rsync "$@"
  }
`;

function observed({ root }) {
  const text = (name) => (fs.existsSync(join(root, name)) ? fs.readFileSync(join(root, name), 'utf8') : '');
  const sent = [...text('written').matchAll(/\] (\d+) \S/g)].reduce(
    (sum, [, bytes]) => sum + Number(bytes),
    0,
  );
  return { sent, compared: text('compared').split('\0').filter(Boolean).toSorted() };
}

function writeAt(file, position, bytes = randomBytes(PAGE)) {
  const descriptor = fs.openSync(file, 'r+');
  fs.writeSync(descriptor, bytes, 0, bytes.length, position);
  fs.closeSync(descriptor);
}

/** Makes files of the given MiB, and a first pass that verifies them. Resolves to a function from a name to its path. */
async function copied(disks, sizes, options) {
  const at = (name) => join(disks.source, name);
  for (const [name, size] of Object.entries<number>(sizes))
    fs.writeFileSync(at(name), randomBytes(size * MIB));
  await disks.age();
  expect(await disks.run('first', options)).toMatchObject({ code: 0, stderr: '' });
  return at;
}

async function finalPass(disks, options) {
  const ended = await disks.run('final', { before: OBSERVED, ...options });
  expect(ended).toMatchObject({ code: 0, stderr: '' });
  await disks.expectSame();
  return { ...ended, ...observed(disks) };
}

describe.runIf(KEEPS_CTIME).concurrent('a large file that has changed', () => {
  test.for([
    ['on one node', () => ({})],
    ['over the network', (disks) => disks.send()],
    ...(FULL_SUITE ? [["with GNU's tools", () => WITH_GNU]] : []),
  ])('gets only the blocks that differ, and is not read again, %s', async ([, optionsFor], { disks }) => {
    const options = optionsFor(disks);
    const names = ['table', 'grows', 'shrinks', '-a [b] *\\', 'ünï|x'];
    const at = await copied(
      disks,
      { quiet: 1, ...Object.fromEntries(names.map((name) => [name, 2])) },
      options,
    );
    for (const name of names) writeAt(at(name), 5 * PAGE);
    writeAt(at('table'), 2 * MIB - PAGE, Buffer.alloc(PAGE));
    fs.appendFileSync(at('grows'), randomBytes(PAGE));
    fs.truncateSync(at('shrinks'), 2 * MIB - PAGE);
    execFileSync('setfattr', ['-n', 'user.note', '-v', 'new', at('table')]);
    const { result, sent, compared } = await finalPass(disks, options);
    expect(result).toMatchObject({ compared: 5, files: 6, comparedBytes: 10 * MIB, bytes: 11 * MIB });
    expect(compared).toEqual([]);
    expect(sent).toBeGreaterThan(7 * PAGE);
    expect(sent).toBeLessThan(10 * PAGE);
  });

  test('keeps its holes, and gets those that are new', async ({ disks }) => {
    const at = (name) => join(disks.source, name);
    for (const name of ['written', 'grown', 'punched']) {
      fs.writeFileSync(at(name), randomBytes(4 * MIB));
      fs.truncateSync(at(name), 16 * MIB);
    }
    await copied(disks, {});
    writeAt(at('written'), 9 * MIB);
    fs.truncateSync(at('grown'), 30 * MIB);
    execFileSync('fallocate', ['--punch-hole', '--length', String(3 * MIB), at('punched')]);
    expect((await finalPass(disks)).compared).toEqual(['./grown', './punched']);
    for (const name of fs.readdirSync(disks.source))
      expect(fs.statSync(join(disks.target, name)).blocks, name).toBeLessThan(
        fs.statSync(at(name)).blocks + 64,
      );
  });

  test.for([
    ['its patch fails', 'command rsync "$@"; damage; return 23'],
    ['its copy changes after the patch', 'touch patched; command rsync "$@"; return'],
  ])('is compared, and mended, if %s', async ([, patch], { disks }) => {
    const at = await copied(disks, { table: 1 });
    writeAt(at('table'), PAGE);
    const before = `${PRETEND_CHOWN}
      damage() {
        printf damaged | dd of="$TARGET/table" conv=notrunc 2>/dev/null
        command -p touch -r "$SOURCE/table" "$TARGET/table"
      }
      rsync() {
        case $* in
          *--no-whole-file*) ${patch} ;;
          *--itemize-changes*) rm patched 2>/dev/null && damage ;;
        esac
        command rsync "$@"
      }
    `;
    expect((await finalPass(disks, { before })).stdout).toContain('repairing');
  });

  test.runIf(FULL_SUITE)('is not patched through a hard link that only the copy has', async ({ disks }) => {
    const at = (name) => join(disks.source, name);
    fs.writeFileSync(at('one'), randomBytes(MIB));
    fs.linkSync(at('one'), at('other'));
    await copied(disks, {});
    execFileSync('cp', ['-p', '--remove-destination', at('one'), at('parted')]);
    fs.renameSync(at('parted'), at('other'));
    writeAt(at('other'), PAGE);
    await finalPass(disks);
  });
});

describe.runIf(KEEPS_CTIME).concurrent('the estimate of a first pass', () => {
  /** Writes to a file once, just after the first copy, and so in a later second than that in which the pass began. */
  const writing = (name) => `${PRETEND_CHOWN}
    rsync() {
      command rsync "$@" || return
      case $* in *progress2*) mkdir once 2>/dev/null && sleep 1.1 && printf new | dd of="$SOURCE/${name}" conv=notrunc 2>/dev/null ;; esac
      return 0
    }
  `;

  test.for([
    ['nothing if nothing is written', {}, { bytes: 0, files: 0 }],
    [
      'a changing file, and the large ones written lately',
      { before: writing('log') },
      { bytes: 2 * MIB + 4, files: 2 },
    ],
    ['every file with VERIFY=full', { VERIFY: 'full' }, { bytes: 2 * MIB + 8, files: 3 }],
  ])('counts %s, and does so again when it is repeated', async ([, options, expected], { disks }) => {
    for (const [name, bytes] of Object.entries({ table: 2 * MIB, log: 4, settings: 4 }))
      fs.writeFileSync(join(disks.source, name), randomBytes(bytes));
    await disks.age();
    for (let run = 0; run < 2; run++) {
      const { code, stderr, estimate } = await disks.run('first', options);
      expect({ code, stderr, estimate }).toMatchObject({ code: 0, stderr: '', estimate: expected });
      expect(estimate.ms).toBeGreaterThan(0);
    }
  });
});

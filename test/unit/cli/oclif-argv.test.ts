import { Args, Flags, Parser } from '@oclif/core';
import { expect, test } from 'vitest';
import { toOclifArgv } from '../../../src/cli/oclif-argv.ts';
import { commands } from './commands.ts';

const read = (line, onTerminal = false) => toOclifArgv(line.split(' ').filter(Boolean), commands, onTerminal);

test.each([
  ['migrate --dry-run web', '--dry-run=client -- web'],
  ['migrate web --dry-run=server', '--dry-run=server -- web'],
  ['migrate --snapshot web', '--snapshot= -- web'],
  ['migrate web --yes=true', '--yes -- web'],
  ['migrate web -y --yes=false', '-- web'],
  ['migrate web -y=False', '-- web'],
  ['migrate -v web', '--verbose -- web'],
  ...['-v=6', '-v 6', '-v6', '--v=6', '--v 6'].map((flag) => [`migrate ${flag} web`, '--verbose -- web']),
  ['migrate web -v=0', '-- web'],
  ['migrate web -yvnprod', '--yes --verbose --namespace=prod -- web'],
  ['-n move --context=a=b migrate web', '--namespace=move --context=a=b -- web'],
  ['migrate -n a web -n=b', '--namespace=b -- web'],
  ['migrate --keep-claim a web --keep-claim b', '--keep-claim=a --keep-claim=b -- web'],
  ['migrate -y -- --help', '--yes -- --help'],
])('%s', (line, argv) => {
  expect(read(line)).toEqual(['migrate', ...argv.split(' ')]);
});

test('oclif reads the rewritten line as meant', async () => {
  const { args, flags } = await Parser.parse(read('migrate --snapshot --keep-claim a web').slice(1), {
    args: { name: Args.string() },
    flags: { snapshot: Flags.string(), 'keep-claim': Flags.string({ multiple: true }) },
  });
  expect([args, flags]).toEqual([{ name: 'web' }, { snapshot: '', 'keep-claim': ['a'] }]);
});

test.each([
  ['', false, '--help'],
  ['-n prod', false, '--help'],
  ['', true, 'wizard'],
  ['-n prod', true, 'wizard --namespace=prod'],
  ['-h', true, '--help'],
  ['help', true, '--help'],
  ['help move', true, 'move --help'],
  ['move x --bogus --class --help', true, 'move --help'],
  ['--version', true, '--version'],
  ['version', false, '--version'],
])('"%s", on a terminal: %s', (line, onTerminal, argv) => {
  expect(read(line, onTerminal)).toEqual(argv.split(' '));
});

test.each([
  ['migarte web', 'Did you mean migrate?'],
  ['help migarte', 'Did you mean migrate?'],
  ['migrate --dryrun', 'Did you mean --dry-run?'],
  ['migrate -dry-run', 'Did you mean --dry-run?'],
  ['--verison', 'Did you mean --version?'],
  ['migrate --constructor', 'Unknown flag --constructor for migrate.'],
  ['migrate web --name --dry-run', 'The flag --name needs a value.'],
  ['migrate --yes=maybe', 'takes true or false'],
  ['migrate web —dry-run', 'typographic dash'],
])('%s is a usage error', (line, text) => {
  expect.assertions(2);
  try {
    read(line);
  } catch (error) {
    expect(error.exitCode).toBe(2);
    expect([error.message, ...error.next].join('\n')).toContain(text);
  }
});

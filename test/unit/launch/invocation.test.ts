import { Args, Flags, Parser } from '@oclif/core';
import { expect, test } from 'vitest';
import { interpret } from '../../../src/launch/invocation.ts';
import { commands } from './commands.ts';

const read = (line, onTerminal = false) => interpret(line.split(' ').filter(Boolean), commands, onTerminal);

test.each([
  ['migrate --dry-run web', 'web --dry-run=client'],
  ['migrate web --dry-run=server', 'web --dry-run=server'],
  ['migrate --snapshot web', 'web --snapshot='],
  ['migrate web --yes=true', 'web --yes'],
  ['migrate web -y --yes=false', 'web'],
  ['migrate web -y=False --wait=false', 'web --no-wait'],
  ['migrate web --no-wait', 'web --no-wait'],
  ['migrate -v web', 'web --verbose'],
  ...['-v=6', '-v 6', '-v6', '--v=6', '--v 6'].map((flag) => [`migrate ${flag} web`, 'web --verbose']),
  ['migrate web -v=0', 'web'],
  ['migrate web -yvnprod', 'web --yes --verbose --namespace=prod'],
  ['-n move --context=a=b migrate web', 'web --namespace=move --context=a=b'],
  ['migrate -n a web -n=b', 'web --namespace=b'],
  ['migrate --keep-claim a web --keep-claim b', 'web --keep-claim=a --keep-claim=b'],
  ['migrate -y -- --help', '--yes -- --help'],
])('%s', (line, argv) => {
  expect(read(line)).toEqual({ action: 'run', id: 'migrate', argv: argv.split(' ') });
});

test('oclif reads the respelled line as meant', async () => {
  const { args, flags } = await Parser.parse(read('migrate --snapshot --keep-claim a web').argv, {
    args: { name: Args.string() },
    flags: { snapshot: Flags.string(), 'keep-claim': Flags.string({ multiple: true }) },
  });
  expect([args, flags]).toEqual([{ name: 'web' }, { snapshot: '', 'keep-claim': ['a'] }]);
});

test.each([
  ['', false, { action: 'help' }],
  ['-n prod', false, { action: 'help' }],
  ['', true, { action: 'run', id: 'wizard', argv: [] }],
  ['-n prod', true, { action: 'run', id: 'wizard', argv: ['--namespace=prod'] }],
  ['-h', true, { action: 'help' }],
  ['help', true, { action: 'help' }],
  ['help move', true, { action: 'help', id: 'move' }],
  ['move x --bogus --class --help', true, { action: 'help', id: 'move' }],
  ['--version', true, { action: 'version' }],
  ['version', false, { action: 'version' }],
])('"%s", on a terminal: %s', (line, onTerminal, invocation) => {
  expect(read(line, onTerminal)).toEqual(invocation);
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

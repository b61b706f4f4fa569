import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CASES } from '../../../e2e/advice/cases/index.ts';
import { REASONS } from '../../../e2e/advice/reasons.ts';
import { CHECKOUT } from '../../../lab/tools/plugin.ts';
import { findingsWithCommands } from './finding-ids.ts';

const { ids, rewriters } = findingsWithCommands();
const [tested, excused] = [new Set(CASES.map(({ id }) => id)), Object.keys(REASONS)];

test('a finding that can print a command has a case in test/e2e/advice/cases/, or a reason in reasons.ts', () => {
  expect([...ids].filter((id) => !tested.has(id) && !excused.includes(id))).toEqual([]);
});

test('every case and reason is for a finding that can print a command', () => {
  expect([...tested, ...excused].filter((id) => !ids.has(id))).toEqual([]);
});

test('a finding with a case has no reason', () => {
  expect(excused.filter((id) => tested.has(id))).toEqual([]);
});

test('the files that the reasons name exist', () => {
  const files = Object.values(REASONS).flatMap((reason) => reason.match(/test\/\S+\.ts/g) ?? []);
  expect(files.filter((file) => !existsSync(join(CHECKOUT, file)))).toEqual([]);
});

test('no other file adds a command to a finding whose id cannot be read there', () => {
  // This one adds `kubectl get nodes` to node-unavailable and host-path, which both have a case.
  // The second only aims a finding's own commands at the cluster that a copy goes to.
  // The third gives the errors of a Helm release's rollback the way back by `upgrade`, or by a rename's rollback.
  expect(rewriters.toSorted()).toEqual([
    'commands/audit/checks/attachments.ts',
    'commands/copy/there.ts',
    'commands/upgrade/way-back.ts',
  ]);
});

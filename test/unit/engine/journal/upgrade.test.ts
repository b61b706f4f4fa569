import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import '../../../../src/commands/index.ts';
import { progressSchema } from '../../../../src/engine/journal/format.ts';
import { parseJournal } from '../../../../src/engine/journal/read.ts';
import { upgradedProgress } from '../../../../src/engine/journal/upgrade.ts';

const FOLDER = new URL('../../../fixtures/journals/v1/', import.meta.url);
const journalIn = (file) => parseJournal(JSON.parse(readFileSync(new URL(file, FOLDER), 'utf8')).configMap);
const suspended = (whenDeleted) => ({
  app: { retention: { whenDeleted, whenScaled: 'Delete' }, claims: {} },
});

// The rest gain nothing: they have ended, or, as with `retain`, the new policy is meant to stay.
const GAINS = {
  'migrate-interrupted.json': { owed: { 'Deployment/app': 1 } },
  'rollback-interrupted.json': { owed: { 'Deployment/app': 1 }, discardsWrites: true },
  'rename-interrupted.json': { owed: { 'Deployment/app': 1 } },
  'move-interrupted.json': { owed: { 'StatefulSet/app': 2 }, protection: suspended('Retain') },
  'rebind-interrupted.json': { owed: { 'StatefulSet/app': 1 }, protection: suspended('Delete') },
  'resize-interrupted.json': { protection: suspended('Delete') },
};

test.each(readdirSync(FOLDER))('%s gains what only its plan knew, in a copy', (file) => {
  const journal = journalIn(file);
  const progress = upgradedProgress(journal);
  expect(progress).toEqual({ ...journalIn(file).progress, ...GAINS[file] });
  expect(progressSchema.parse(progress)).toEqual(progress);
  expect(journal).toEqual(journalIn(file));
});

test('a journal that has been taken over is not upgraded again', () => {
  for (const [file, version] of [
    ['move-interrupted.json', 2],
    ['rollback-interrupted.json', 3],
  ]) {
    const journal = { ...journalIn(file), version };
    expect(upgradedProgress(journal)).toEqual(journal.progress);
  }
});

import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import '../../../../src/commands/index.ts';
import { parseJournal, sealOf } from '../../../../src/engine/journal/read.ts';
import { asText } from '../../as-text.ts';

// Journals as a release stored them. Never write them again: a later format must still open these.
const FOLDER = new URL('../../../fixtures/journals/', import.meta.url);
const STATES = { finished: 'completed', interrupted: 'open', parked: 'parked', undone: 'rolled-back' };

const FILES = ['v1', 'v2'].flatMap((version) =>
  readdirSync(new URL(version, FOLDER)).map((file) => `${version}/${file}`),
);

test.each(FILES)('%s opens whole, and its seal holds', (file) => {
  const { configMap, secret } = JSON.parse(readFileSync(new URL(file, FOLDER), 'utf8'));
  const { planned, progress, ref } = parseJournal(configMap);
  expect(asText(planned)).toEqual(JSON.parse(configMap.data.plan));
  expect(asText(progress)).toEqual(JSON.parse(configMap.data.progress));
  expect(progress.state).toBe(STATES[file.split(/[-.]/)[1]]);
  expect(sealOf(atob(secret.data.key), ref, configMap.data)).toBe(configMap.data.seal);
});

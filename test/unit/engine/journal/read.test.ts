import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseJournal, sealOf } from '../../../../src/engine/journal/read.ts';
import { asText } from '../../as-text.ts';

// A journal as a release stored it. Never write it again: a later format must still open this one.
const { configMap, secret } = JSON.parse(
  readFileSync(new URL('../../../fixtures/journals/v1-migrate.json', import.meta.url), 'utf8'),
);

test('a journal of format 1 opens whole, and its seal holds', () => {
  const { plan, progress, ref } = parseJournal(configMap);
  expect(asText(plan)).toEqual(JSON.parse(configMap.data.plan));
  expect(progress).toEqual(JSON.parse(configMap.data.progress));
  expect(progress.state).toBe('completed');
  expect(sealOf(atob(secret.data.key), ref, configMap.data)).toBe(configMap.data.seal);
});

test.each([
  [{ version: '99' }, 'format version 99'],
  [
    { plan: configMap.data.plan.replace('"action":"stop"', '"action":"stop","gently":true') },
    'has the unknown field gently',
  ],
  [
    { plan: configMap.data.plan.replace('"attachable"', '"shared":true,"attachable"') },
    'has the unknown field shared',
  ],
  [{ progress: configMap.data.progress.replace(/"epoch":\d+/, '"epoch":0') }, 'progress.epoch is not valid'],
  [{ version: undefined }, 'no format version'],
  [{ progress: '{}' }, 'progress.id is not valid'],
  [
    { plan: configMap.data.plan.replace('"namespace":"shop","title"', '"namespace":"other","title"') },
    'written for namespace other',
  ],
  [
    { plan: configMap.data.plan.replaceAll('"name":"jenkins-home"', '"name":"../secrets/x"') },
    'name is not valid',
  ],
])('a changed one is refused with its cause (%#)', (change, cause) => {
  expect(() => parseJournal({ ...configMap, data: { ...configMap.data, ...change } })).toThrow(cause);
});

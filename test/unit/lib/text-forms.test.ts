import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseTarget, parseTargets } from '../../../src/cli/targets.ts';
import { kindName } from '../../../src/kube/objects/kinds.ts';
import * as names from '../../../src/kube/objects/names.ts';
import { formatBytes, quantity } from '../../../src/kube/objects/quantity.ts';
import { UsageError } from '../../../src/lib/errors.ts';
import { adviceText, shell } from '../../../src/lib/shell.ts';
import { formatDuration, parseDuration } from '../../../src/lib/duration.ts';

fc.configureGlobal({ seed: 1 });
const label = fc.stringMatching(/^[a-z]([a-z0-9-]{0,8}[a-z0-9])?$/);

describe('names', () => {
  test.each([
    ['a', true, true],
    ['0-a', true, true],
    ['a.b', false, true],
    ['a'.repeat(63), true, true],
    ['a'.repeat(64), false, true],
    ['a'.repeat(253), false, true],
    ...['', 'A', '-a', 'a-', 'a..b', 'a_b', 'a\n', '../a', 'a'.repeat(254)].map((name) => [
      name,
      false,
      false,
    ]),
  ])('%j: label %s, object name %s', (name, isLabel, isName) => {
    expect([names.isDnsLabel(name), names.isObjectName(name)]).toEqual([isLabel, isName]);
  });

  test("a StatefulSet's has at most 52 characters and no dot", () => {
    const problems = ['a'.repeat(52), 'a'.repeat(53), 'a.b'].map(names.statefulSetNameProblem);
    expect(problems).toEqual([undefined, expect.stringContaining('53'), expect.stringContaining('hyphens')]);
  });

  test("a claim's ordinal is read back from its name", () => {
    fc.assert(
      fc.property(label, label, fc.nat(), (template, set, ordinal) => {
        expect(names.ordinalOf(names.ordinalClaimName(template, set, ordinal), template, set)).toBe(ordinal);
      }),
    );
  });

  test.each(['data-db-', 'data-db-01', 'data-db-1-0', 'data-db-x', 'logs-db-0'])(
    '%s has no ordinal',
    (claim) => {
      expect(names.ordinalOf(claim, 'data', 'db')).toBeUndefined();
    },
  );

  test.each([
    ['jenkns', 'Did you mean jenkins?'],
    ['Jenkins', 'Did you mean jenkins or ci-jenkins-agent?'],
    ['postgres', undefined],
  ])('suggestions for %s', (typed, expected) => {
    expect(names.didYouMean(typed, ['ci-jenkins-agent', 'jenkins', 'wiki'])).toBe(expected);
  });
});

describe('quantities', () => {
  // prettier-ignore
  test.each([
    ['1Gi', 2 ** 30], ['1.5Ki', 1536], ['4G', 4e9], ['1k', 1000], ['500m', 0.5], ['.5', 0.5], ['1e3', 1000],
    ['1E', 1e18], ['1Ei', 2 ** 60], [7, 7], [undefined, 0],
    ...['', 'Gi', '1GB', '1gi', '1K', '1 Gi', '1,5Gi'].map((text) => [text, NaN]),
  ])('%j is %d', (text, value) => expect(quantity(text)).toBe(value));

  test.each([
    [0, '0B'],
    [1023, '1023B'],
    [1536, '1.5Ki'],
    [2 ** 40, '1Ti'],
  ])('%d bytes are %s', (bytes, text) => {
    expect(formatBytes(bytes)).toBe(text);
  });

  test('a printed size reads back to within its rounding', () => {
    fc.assert(
      fc.property(fc.integer({ min: 1024, max: Number.MAX_SAFE_INTEGER }), (bytes) => {
        expect(Math.abs(quantity(formatBytes(bytes)) / bytes - 1)).toBeLessThanOrEqual(0.05);
      }),
    );
  });
});

describe('durations', () => {
  // prettier-ignore
  test.each([
    ['90', 90_000], ['0', 0], ['250ms', 250], ['1.5m', 90_000], ['1h30m5s', 5_405_000], ['1d', 86_400_000],
    ...['', 'm', '5 m', '-5s', '5m5', '1w', '5M'].map((text) => [text, NaN]),
  ])('%j is %d ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

  // prettier-ignore
  test.each([
    [-5, '0s'], [1240, '1.2s'], [59_949, '59.9s'], [59_950, '1m'], [61_000, '1m1s'], [3_599_600, '1h'],
    [5_400_000, '1h30m'], [172_800_000, '2d'],
  ])('%d ms are %s', (ms, text) => expect(formatDuration(ms)).toBe(text));

  test('a printed duration under an hour reads back to the second', () => {
    fc.assert(
      fc.property(fc.nat(3_600_000), (ms) => Math.abs(parseDuration(formatDuration(ms)) - ms) <= 500),
    );
  });
});

describe('shell commands', () => {
  test('leave plain words bare, and an empty list out', () => {
    expect(adviceText(shell`kubectl get ${'pvc/a'} ${[]} -n ${'ci'} ${['-l', 'a b']} ${''}`)).toBe(
      "kubectl get pvc/a -n ci -l 'a b' ''",
    );
  });

  test('give a real shell each value as one word, unchanged', () => {
    const unit = fc.constantFrom(...'a1 \t\n\'"\\$`!*?~#&;|<>(){}[]=%,-é');
    const words = [...fc.sample(fc.string({ unit }), 500), '$HOME', '$(echo x)', '~', '*', ''];
    const printedBy = (program) =>
      execFileSync(program, ['-c', adviceText(shell`printf %s\\0 ${words}`)], {
        encoding: 'utf8',
        cwd: tmpdir(),
      })
        .split('\0')
        .slice(0, -1);
    expect(printedBy('bash')).toEqual(words);
    // An old dash lacks $'…', so there a word with a control character is misspelled, but is still one word.
    expect(printedBy('sh')).toEqual(words.map((word) => (/[\t\n]/.test(word) ? expect.any(String) : word)));
  });
});

describe('targets', () => {
  const KINDS = ['Deployment', 'PersistentVolume'];

  test.each([
    ['a b', 'deploy/a deploy/b'],
    ['deploy', 'deploy/deploy'],
    ['pv a b', 'pv/a pv/b'],
    ['Deployment/a deployments.apps/a deployment.v1.apps/b persistentvolumes/a', 'deploy/a deploy/b pv/a'],
  ])('%s is %s', (words, expected) => {
    expect(parseTargets(words.split(' '), KINDS, 'ci', 'Deployment').map(kindName).join(' ')).toBe(expected);
  });

  test('only a namespaced kind gets the namespace', () => {
    expect(parseTargets(['deploy/a', 'pv/a'], KINDS, 'ci').map(({ namespace }) => namespace)).toEqual([
      'ci',
      undefined,
    ]);
  });

  test.each([
    ['a', 'does not say what kind'],
    ['svc/a', 'is not a kind'],
    ['pv/', 'not a valid name'],
    ['pv/a/b', 'not a valid name'],
    ['pv/a pv/b', 'Name one object'],
  ])('%s is refused', (words, message) => {
    expect(() => parseTarget(words.split(' '), KINDS, 'ci')).toThrow(message);
  });

  test('any word gives a name that is safe in a URL, or a usage error', () => {
    const parse = (word) => {
      try {
        return /^[a-z0-9][a-z0-9.-]*$/.test(parseTarget([word], KINDS, 'ci', 'Deployment').name);
      } catch (error) {
        return error instanceof UsageError;
      }
    };
    fc.assert(
      fc.property(
        fc.oneof(
          label,
          fc.string(),
          fc.string().map((name) => `pv/${name}`),
        ),
        parse,
      ),
    );
  });
});

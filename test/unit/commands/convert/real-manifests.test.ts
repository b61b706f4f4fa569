import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { convertFiles } from '../../../../src/commands/convert/plan.ts';
import { objectsIn, parseManifest, readManifests } from '../../../../src/yaml/read.ts';
import { concatenate } from '../../../../src/yaml/rewrite.ts';
import { CHECKOUT } from '../../../lab/tools/plugin.ts';

const CASES = join(CHECKOUT, '../shared/manifests');

/** The cases that need a decision of their owner's, and the flags that state it. */
const REFUSED = {
  'gitlab-v1beta1': { id: 'api-version-removed' },
  'wordpress-hpa': { id: 'several-replicas', options: { otherReplicas: 'empty' } },
};

const errorsOf = ({ findings }) =>
  findings.filter(({ severity }) => severity === 'error').map(({ id }) => id);
const commentsOf = (text) => text.match(/(?<=^|\s)#.*/gm) ?? [];

describe.skipIf(!existsSync(CASES))('manifests from public repositories', () => {
  const entries = existsSync(CASES) ? readdirSync(CASES, { withFileTypes: true }) : [];
  const names = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);

  test('are there', () => expect(names).toEqual(expect.arrayContaining(Object.keys(REFUSED))));

  test.each(names)('%s', async (name) => {
    const files = await readManifests(join(CASES, name));
    const refusal = REFUSED[name];
    expect(errorsOf(convertFiles(files, {}))).toEqual(refusal ? [refusal.id] : []);
    if (refusal && !refusal.options) return;

    const { converted, rewrites } = convertFiles(files, refusal?.options ?? {});
    const output = parseManifest('output', Buffer.from(concatenate(rewrites)));
    const objects = objectsIn([output]);
    expect(converted.length).toBeGreaterThan(0);
    for (const { statefulSet } of converted) expect(objects).toContainEqual(statefulSet);
    expect(convertFiles([output], {}).converted).toEqual([]);
    for (const { file, text, reformatted } of rewrites) {
      expect(reformatted).toBe(false);
      const comments = file.documents
        .filter(({ value }) => value?.kind !== 'PersistentVolumeClaim')
        .flatMap(({ start, end }) => commentsOf(file.text.slice(start, end)));
      expect(commentsOf(text)).toEqual(expect.arrayContaining(comments));
    }
  });
});

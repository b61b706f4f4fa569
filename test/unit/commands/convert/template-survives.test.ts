import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Document, visit } from 'yaml';
import { claim, convert, deployment } from './samples.ts';

const word = fc.oneof(
  fc.stringMatching(/^[a-z]{1,8}$/),
  fc.constantFrom('yes', '0644', 'a: b', '#', 'x\n  y\n'),
);
const fields = (value) =>
  fc.dictionary(fc.stringMatching(/^x[A-Z][a-z]{1,5}$/), value, { maxKeys: 3, noNullPrototype: true });
const leaf = fc.oneof(word, fc.integer(), fc.boolean());
/** Fields that no version of Kubernetes has yet. */
const unknown = fields(fc.oneof(leaf, fc.array(leaf, { maxLength: 3 }), fields(leaf)));

const volumes = fc
  .shuffledSubarray(['logs', 'cache', 'tls', 'spool'])
  .chain((others) => fc.shuffledSubarray(['data', ...others], { minLength: others.length + 1 }));
const scenario = fc.record({
  volumes,
  extras: fc.array(unknown, { minLength: 5, maxLength: 5 }),
  readOnly: fc.boolean(),
  template: fc.constantFrom('data', 'renamed'),
  format: fc.constantFrom('block', 'flow', 'json', 'compact json'),
  indent: fc.constantFrom(2, 4),
  indentSeq: fc.boolean(),
  lineEnd: fc.constantFrom('\n', '\r\n'),
  list: fc.boolean(),
  reversed: fc.boolean(),
});

/** The pod before the conversion, or as it must be after it. What is shared is written with anchors. */
function podOf({ volumes, extras, readOnly, template }, converted) {
  const volumeMounts = volumes.map((name) => ({
    name: converted && name === 'data' ? template : name,
    mountPath: `/${name}`,
    ...extras[0],
    ...(converted && readOnly && name === 'data' && { readOnly }),
  }));
  const sources = volumes
    .filter((name) => !converted || name !== 'data')
    .map((name) =>
      name === 'data'
        ? { name, persistentVolumeClaim: { claimName: 'disk', readOnly } }
        : { name, ...extras[1] },
    );
  return {
    ...extras[2],
    ...(sources.length > 0 && { volumes: sources }),
    initContainers: [{ name: 'init', volumeMounts }],
    containers: [{ name: 'app', ...extras[3], volumeMounts }],
    future: extras[4],
  };
}

function write(value, { format, indent, indentSeq }, comments) {
  if (format.endsWith('json')) return `${JSON.stringify(value, null, format === 'json' ? indent : 0)}\n`;
  const document = new Document(value, { compat: 'yaml-1.1' });
  visit(document, {
    Scalar(key, scalar, path) {
      const inPod = path.some((parent) => parent.key?.value === 'template');
      if (format === 'block' && key === 'value' && inPod)
        comments.push((scalar.comment = ` c${comments.length}.`));
    },
  });
  return document.toString({ indent, indentSeq, collectionStyle: format === 'flow' ? 'flow' : 'any' });
}

test('the pod template survives, with its unknown fields and its comments, however it is written', () => {
  fc.assert(
    fc.property(scenario, (given) => {
      const comments = [];
      const items = [claim(), deployment('app', podOf(given, false))];
      if (given.reversed) items.reverse();
      const source = (given.list ? [{ apiVersion: 'v1', kind: 'List', items }] : items)
        .map((value) => write(value, given, comments))
        .join('---\n')
        .replaceAll('\n', given.lineEnd);

      const { text, objects, find, ids } = convert(source, { templates: { data: given.template } });

      expect(objects.map(({ kind }) => kind)).toEqual(['StatefulSet', 'Service']);
      expect(find('StatefulSet').spec.template).toEqual(deployment('app', podOf(given, true)).spec.template);
      expect(ids).not.toContain('file-reformatted');
      expect(comments.filter((comment) => !text.includes(`#${comment}`))).toEqual([]);
      expect(new Set(text.match(/\r\n?|\n/g))).toEqual(new Set([given.lineEnd]));
      expect(convert(text).text).toBe(text);
    }),
    { seed: 4, numRuns: 120 },
  );
}, 60_000);

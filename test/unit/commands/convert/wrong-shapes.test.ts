import { expect, test } from 'vitest';
import { UsageError } from '../../../../src/lib/errors.ts';
import { claim, convert, deployment, object, pod, withMetadata } from './samples.ts';

const marks = { namespace: 'shop', labels: { a: 'b' }, annotations: { c: 'd' } };
const owned = { ...marks, ownerReferences: [{ kind: 'ReplicaSet', name: 'app-5d', controller: true }] };
const items = [
  withMetadata(deployment(), marks),
  withMetadata(claim('disk', { selector: { matchLabels: { a: 'b' } } }), marks),
  withMetadata(
    object('v1', 'PersistentVolume', 'pv', { claimRef: { namespace: 'shop', name: 'disk' } }),
    marks,
  ),
  object('v1', 'Service', 'app', { selector: { app: 'app' } }),
  object('autoscaling/v2', 'HorizontalPodAutoscaler', 'h', {
    scaleTargetRef: { name: 'app' },
    maxReplicas: 1,
  }),
  withMetadata(object('v1', 'Pod', 'p', pod()), { ...owned, labels: { 'pod-template-hash': '5d' } }),
];

function pathsIn(value, path = []) {
  if (typeof value !== 'object') return [path];
  return [path, ...Object.entries(value).flatMap(([key, child]) => pathsIn(child, [...path, key]))];
}

test('whatever field has the wrong type, the result is a conversion, a finding or a usage error', () => {
  const crashes = [];
  for (const path of pathsIn(items).slice(1)) {
    for (const wrong of [null, 'text', 7, [], [null], {}]) {
      const copy = JSON.parse(JSON.stringify(items));
      path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = wrong;
      try {
        convert(JSON.stringify({ kind: 'List', items: copy }));
      } catch (error) {
        if (!(error instanceof UsageError))
          crashes.push(`${path.join('.')}=${JSON.stringify(wrong)}: ${error}`);
      }
    }
  }
  expect(crashes).toEqual([]);
}, 60_000);

import { expect, test } from 'vitest';
import { withClaimEdits } from '../../../src/storage/manifests/claim-edits.ts';
import { ORIGINAL_FIELDS } from '../../../src/storage/protection.ts';

const claim = ({ labels, annotations, volumeName = 'old', request = '1Gi', capacity = request } = {}) => ({
  metadata: { name: 'data', labels, annotations },
  spec: { volumeName, resources: { requests: { storage: request } } },
  status: { capacity: { storage: capacity } },
});
const KEEP = 'helm.sh/resource-policy';
const record = JSON.stringify({ annotations: { [KEEP]: null } });

test.for([
  ['a new label', {}, { labels: { a: '1' } }, { labels: { own: '1' } }, { labels: { a: '1', own: '1' } }],
  ['a removed label', { labels: { a: '1' } }, {}, { labels: { a: '1' } }, { labels: {} }],
  ['a new annotation', {}, { annotations: { a: '1' } }, {}, { annotations: { a: '1' } }],
  ['our protection', {}, { annotations: { [KEEP]: 'keep', [ORIGINAL_FIELDS]: record } }, {}, {}],
  ["a controller's annotation", {}, { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } }, {}, {}],
  ['growth', {}, { request: '5Gi' }, {}, { request: '5Gi' }],
  ['growth that has not happened', {}, { request: '5Gi', capacity: '1Gi' }, {}, {}],
  ['growth of another volume', {}, { request: '5Gi' }, { volumeName: 'new' }, { volumeName: 'new' }],
])('the next claim after %s', ([, before, live, next, expected]) => {
  const { metadata, spec } = claim(expected);
  const edited = withClaimEdits(claim(next), claim(before), claim(live));
  expect([edited.metadata, edited.spec]).toEqual([metadata, spec]);
});

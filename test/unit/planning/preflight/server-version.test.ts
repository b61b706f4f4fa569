import { expect, test } from 'vitest';
import { versionTooOld } from '../../../../src/planning/preflight/server-version.ts';

test.for([
  ['v1.28.15-eks-1', ['kubernetes-too-old']],
  ['v1.9.0', ['kubernetes-too-old']],
  ['v1.29.0+k3s1', []],
  ['v1.100.0', []],
  ['v0.0.0-master', []],
  [undefined, []],
])('Kubernetes %s: %j', ([version, ids]) => {
  expect(versionTooOld(version).map(({ id }) => id)).toEqual(ids);
});

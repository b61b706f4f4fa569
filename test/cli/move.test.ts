import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, write } from '../unit/kube/connection/loopback.ts';

// Nothing listens there: bad usage is found before any request.
write('unused', {
  'current-context': 'one',
  clusters: [{ name: 'one', cluster: { server: 'https://127.0.0.1:1' } }],
  contexts: [{ name: 'one', context: { cluster: 'one' } }],
});

test.for([
  ['pv/disk --class fixed', 'not a kind of object'],
  ['pvc/data --class fixed --size 20GB', 'Write 20Gi'],
  ['pvc/data --class fixed --access-mode ROX', 'Give one of'],
  ['pvc/data', 'Say where the data is to go'],
  ['pvc/data --zone a --node b', 'cannot also be provided'],
  ['pvc/data --zone a,b', 'not the name of a zone'],
  ['pvc/data --class fixed --copy-resources memory=4GB', 'Write it like cpu=500m'],
  ['pvc/data --class fixed --copy-resources requests.cpu=2,limits.cpu=1', 'more cpu than its limit'],
  ['pvc/data --class fixed --image a;b', 'not the name of an image'],
  ['pvc/data --class fixed', 'KUBECTL_STORAGE_IMAGE "a;b" is not', { KUBECTL_STORAGE_IMAGE: 'a;b' }],
  ['pvc/data --class fixed --discard-metadata owners,symlinks', '"symlinks", which a copy cannot leave out'],
  ['pvc/data --class fixed --discard-metadata=', 'Give one or more of owners'],
  ['pvc/data --class fixed --method snapshot --network-copy', 'is for a copy of files'],
])('move %s is bad usage', ([line, says, env]) => {
  const args = ['move', ...line.split(' '), '--kubeconfig', join(folder, 'unused')];
  expect(
    spawnSync('kubectl-storage', args, { encoding: 'utf8', env: { ...process.env, ...env } }),
  ).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(says),
  });
});

import { expect, test, vi } from 'vitest';
import { completions } from '../../../src/cli/completion/candidates.ts';
import { commands } from './commands.ts';

const NAMES = {
  Deployment: ['deploy/web', 'deploy/wiki'],
  PersistentVolumeClaim: ['pvc/data'],
  StatefulSet: ['sts/db'],
  Namespace: ['prod', 'test'],
  StorageClass: ['fast'],
  VolumeSnapshotClass: ['cheap'],
  VolumeSnapshot: ['volumesnapshot/monday'],
  contexts: ['arn:aws:eks/a', '$(date)', 'two\nlines'],
  operations: ['deploy/web', 'deploy/web'],
};
const find = async ({ sources }) => sources.flatMap((source) => NAMES[source]);

test.each([
  ['', 'migrate move snapshot restore apply rename resume wizard help version'],
  ['-n prod m', 'migrate move'],
  ['help re', 'restore rename resume'],
  ['migrate --n', '--name --namespace'],
  ['migrate --dry-run=', 'none client server'],
  ['migrate --yes=f', 'false'],
  ['migrate --dry-run ', 'web wiki sts/db'],
  ['migrate web ', 'wiki sts/db'],
  ['migrate deploy/wi', 'deploy/wiki'],
  ['migrate --name ', ''],
  ['migrate -n ', 'prod test'],
  ['--namespace=p', 'prod'],
  ['move --context ', 'arn:aws:eks/a'],
  ['move ', 'pvc/data deploy/web deploy/wiki sts/db'],
  ['move pvc/data --class ', 'fast'],
  ['move pvc/data ', 'deploy/web deploy/wiki sts/db'],
  ['move --from-class ', 'fast'],
  ['snapshot --class ', 'cheap'],
  ['restore ', 'volumesnapshot/monday'],
  ['restore volumesnapshot/monday ', 'data'],
  ['rename pvc/data ', ''],
  ['resume ', 'deploy/web'],
  ['resume w', 'web'],
  ['constructor ', ''],
])('"%s" offers "%s"', async (line, expected) => {
  const lines = await completions(line.split(' '), commands, find);
  expect(lines.pop()).toBe(':4');
  expect(lines.map((text) => text.split('\t')[0]).join(' ')).toBe(expected);
});

test('leaves file names to the shell', async () => {
  expect(await completions(['move', '--kubeconfig', ''], commands, find)).toEqual([':0']);
  expect(await completions(['apply', ''], commands, find)).toEqual([':0']);
});

test('asks the cluster and namespace named on the line', async () => {
  const spy = vi.fn(find);
  await completions(['--context=far', 'migrate', '-nprod', ''], commands, spy);
  expect(spy.mock.calls[0][0].connection).toMatchObject({ context: 'far', namespace: 'prod' });
});

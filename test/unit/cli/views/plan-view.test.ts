import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { planView } from '../../../../src/cli/views/plan-view.ts';
import { Screen } from '../../../../src/cli/views/screen.ts';

const NAME = 'kube-prometheus-stack-grafana';

function view({ volumeAfter = 'pv/disk' } = {}) {
  const mount = { volume: 'pv/disk', size: '10Gi', policy: 'Retain' };
  const before = { ...mount, workload: `deploy/${NAME}`, claim: `pvc/${NAME}` };
  const after = { ...mount, workload: `sts/${NAME}`, claim: `pvc/storage-${NAME}-0`, volume: volumeAfter };
  const steps = [
    { description: `Scale deploy/${NAME} to 0 and see its pods stop`, downtime: true, writes: [] },
    {
      description: `Bind pv/disk, which pvc/${NAME} had, to pvc/storage-${NAME}-0`,
      downtime: true,
      writes: [],
    },
    { description: 'Delete the claim', writes: [{ verb: 'delete', kind: 'PersistentVolumeClaim' }] },
  ];
  const plan = { title: 'Migrate', namespace: 'shop', mounts: [{ before, after }], findings: [], steps };
  return planView(new Screen({ isTTY: true, columns: 80 }), 'prod', plan, {}).map(stripVTControlCharacters);
}

test('long names are wrapped whole, within 80 columns', () => {
  const lines = view();
  expect(lines.filter((line) => line.length > 80)).toEqual([]);
  expect(lines.join('\n')).toMatch(new RegExp(`\n  after  sts/${NAME} \\S+\\s+pvc/storage-${NAME}-0`));
  expect(lines.join('\n')).toMatch(/pods stop\n[│|] +\(downtime starts\)\n/);
});

test('the data is said to stay only if it does', () => {
  expect(view().at(-1)).toContain('The data stays on its volume');
  expect(view({ volumeAfter: 'pv/copy' }).at(-1)).toContain('Delete the claim');
});

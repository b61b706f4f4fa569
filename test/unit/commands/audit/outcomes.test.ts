import { expect, test } from 'vitest';
import '../../../../src/commands/index.ts';
import { buildInventory } from '../../../../src/workflow/inventory/inventory.ts';
import { checkOutcomes } from '../../../../src/workflow/inventory/idle-data.ts';
import { STAMPS } from '../../../../src/storage/stamp.ts';
import { groupBy } from '../../../../src/lib/lists.ts';
import { bound, NOW, volume, workload } from './objects.ts';
import { asText } from '../../as-text.ts';

const JOURNAL = { namespace: 'shop', name: 'storage-pvc-old.1' };
const stamp = (more = {}) => ({
  journal: `shop/${JOURNAL.name}`,
  id: 'a',
  command: 'rename',
  epoch: 1,
  ...more,
});
const stamped = (...stamps) => ({ metadata: { annotations: { [STAMPS]: JSON.stringify(stamps) } } });
const web = (claim, options = {}) => workload('Deployment', 'web', [claim], options);
const mount = (claim, more = {}) => ({
  workload: 'deploy/web',
  claim: `pvc/${claim}`,
  volume: 'pv/pv-new',
  ...more,
});

// The data is on pv-new. pvc/old has been created again, blank.
const data = bound('new', {}, stamped(stamp()));
const released = volume('pv-new', { phase: 'Released', holder: 'old', ...stamped(stamp()) });
const blank = bound('old');
const renamed = { journal: JOURNAL, canRollBack: true, from: mount('old'), to: mount('new') };
const migrated = { ...renamed, to: mount('new', { workload: 'sts/web' }) };
const moved = { ...renamed, from: mount('old', { volume: 'pv/first' }), to: mount('old') };
const madeByRename = bound('new', stamped(stamp({ made: 'pvc-new' })), stamped(stamp()));

function check(objects, placement, operations = []) {
  const inventory = {
    namespace: '',
    unreadable: [],
    objects: Object.fromEntries(groupBy(objects.flat(), ({ kind }) => [kind])),
  };
  return checkOutcomes(buildInventory(inventory, operations, NOW, placement ? [placement] : []));
}

const ROLLBACK = 'kubectl storage rollback storage-pvc-old.1 -n shop';
const RENAME = 'kubectl storage rename pvc/new old --replace -n shop';

test.for([
  ['a rename', [data], renamed, 'data-idle', ROLLBACK],
  ['a rename whose record is gone', [madeByRename], undefined, 'data-idle', RENAME],
  ['a rename known by both record and stamp', [madeByRename], renamed, 'data-idle', ROLLBACK],
  ['a rollback', [data], { ...renamed, canRollBack: false }, 'data-idle', RENAME],
  ['a move', [released], moved, 'data-idle', 'kubectl storage rebind pv/pv-new old --replace -n shop'],
  [
    'a migration',
    [data, workload('StatefulSet', 'web', ['new'])],
    migrated,
    'old-workload-back',
    'kubectl delete deploy/web -n shop',
  ],
])('an old manifest that is applied after %s', ([, objects, placement, id, command]) => {
  const findings = check([...objects, blank, web('old', stamped(stamp()))], placement);
  expect(findings).toMatchObject([{ id, severity: 'error', namespace: 'shop', object: 'deploy/web' }]);
  expect(asText(findings[0]).fix.split('\n').at(-1)).toBe(command);
});

test.for([
  ['the workload is on its data', [data, blank, web('new')]],
  ['it is scaled to 0', [data, blank, web('old', { replicas: 0 })]],
  ['another workload has the old name', [data, blank, workload('Deployment', 'other', ['old'])]],
  ['an operation has made that claim', [data, bound('old', stamped(stamp({ command: 'move' }))), web('old')]],
  ['the volume is gone', [blank, web('old')]],
  [
    'a later operation has the volume',
    [bound('new', {}, stamped(stamp(), stamp({ journal: 'shop/later.1' }))), blank, web('old')],
  ],
  ['an operation is under way', [data, blank, web('old')], [{ ...JOURNAL, status: 'interrupted' }]],
])('nothing is reported if %s', ([, objects, operations]) => {
  expect(check(objects, renamed, operations)).toEqual([]);
});

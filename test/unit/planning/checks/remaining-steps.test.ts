import { expect, test } from 'vitest';
import { putStamp } from '../../../../src/storage/stamp.ts';
import { checkRemainder } from '../../../../src/planning/checks/remaining-steps.ts';
import { underway } from '../../engine/underway.ts';
import { mounting, object } from '../../commands/migrate/world.ts';

const pod = () => object('Pod', 'debug', { spec: mounting(), status: { phase: 'Running' } });
const strangePod = ({ add }) => add(pod());
const ownPod = ({ add, stamp }) => {
  const copy = pod();
  putStamp(copy, { ...stamp, made: 'copy' });
  add(copy);
};
const newUser = ({ add }) =>
  add(object('Deployment', 'new', { spec: { replicas: 1, template: { spec: mounting() } } }));
const stop = (world) => world.stop();
const newImage = ({ container }) => (container.image = 'app:2');
const replaced = ({ deployment }) => (deployment.metadata.uid = 'other');
const missingSecret = ({ container }) => (container.envFrom = [{ secretRef: { name: 'gone' } }]);
const grown = ({ claim }) => (claim.spec.resources.requests.storage = '5Gi');

test.for([
  ['migrate', 'nothing', [], []],
  ['rename', 'nothing', [], []],
  ['move', 'nothing', [], []],
  ['migrate', 'its own stop', [stop], []],
  ['migrate', 'a new image', [newImage], ['error plan-outdated']],
  ['migrate', 'scaling', [({ deployment }) => (deployment.spec.replicas = 2)], ['error plan-outdated']],
  ['migrate', 'a replaced Deployment', [replaced], ['error plan-outdated']],
  ['rename', 'a new image', [newImage], []],
  ['rename', 'a replaced Deployment', [replaced], ['error changed-since-plan']],
  ['rename', 'a strange pod', [strangePod], ['error claim-in-use']],
  ['rename', 'a strange pod in the downtime', [stop, strangePod], ['warning claim-in-use']],
  ['rename', 'a new workload in the downtime', [stop, newUser], ['error claim-in-use']],
  ['move', 'the growth of its claim', [grown], ['error plan-outdated']],
  ['move', 'the growth of its claim in the downtime', [stop, grown], ['warning plan-outdated']],
  [
    'move',
    'the replacement of its claim',
    [({ claim }) => (claim.metadata.uid = 'other')],
    ['error plan-outdated'],
  ],
  ['modify', 'the growth of its claim', [grown], []],
  ['move', 'its own copy pod', [ownPod], []],
  ['rename', 'a missing Secret', [missingSecret], ['error reference-missing']],
  ['rename', 'a missing Secret in the downtime', [stop, missingSecret], ['warning reference-missing']],
  [
    'rename',
    'a volume that is being deleted',
    [stop, ({ volume }) => (volume.metadata.deletionTimestamp = 'now')],
    ['error being-deleted'],
  ],
  [
    'rename',
    "another claim's taking the volume",
    [stop, ({ volume }) => (volume.spec.claimRef.name = 'other')],
    ['error volume-taken'],
  ],
  [
    'rename',
    'a sameName elsewhere taking it',
    [({ volume }) => (volume.spec.claimRef.namespace = 'bank')],
    ['error volume-taken'],
  ],
  ['rename', 'its own swap', [stop, ({ bind, made }) => bind(made['pvc-wiki'])], []],
])('a %s after %s', ([command, , changes, expected]) => {
  const world = underway(command);
  world.prepare();
  for (const change of changes) change(world);
  const { plan, stamp } = world;
  const steps = plan.steps.filter(({ stage }) => stage !== 'prepare');
  const findings = checkRemainder(world.state(), { plan, steps, stamp, rollingBack: false });
  expect([...new Set(findings.map(({ severity, id }) => `${severity} ${id}`))]).toEqual(expected);
});

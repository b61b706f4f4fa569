import { addCronJob, startJob } from '../../support/cron-jobs.ts';
import { operated } from '../../support/operators.ts';
import { andThen, finishedPod, idle, run } from '../scenes.ts';

/** Makes a ConfigMap the object's controller, in place of an operator's resource. */
async function putUnderController(lab, kind, name) {
  const { metadata } = await lab.api.create({ kind: 'ConfigMap', metadata: { name: 'owner' } });
  const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: metadata.uid, controller: true };
  await lab.api.patch(kind, name, { metadata: { ownerReferences: [owner] } });
}

/** A Prometheus whose StatefulSet has been resized. */
const resized = (prepare) => async (lab) => {
  const operator = await operated(lab, 'Prometheus');
  await prepare?.(lab);
  await run(lab, 'resize sts/prometheus-db --size 2Gi');
  return { claim: operator.claim, operator, expectData: (claim) => lab.data.expect(claim, operator.seed) };
};

export const USERS = [
  {
    id: 'cronjob-uses-claim',
    when: 'an operator controls the CronJob',
    severity: 'error',
    setUp: andThen(andThen(idle(), addCronJob), (lab) => putUnderController(lab, 'CronJob', 'backup')),
    command: 'rename pvc/data new --dry-run',
  },
  {
    id: 'claim-in-use',
    when: "a CronJob's Job is suspended",
    setUp: andThen(andThen(idle(), addCronJob), (lab) => startJob(lab, 'stuck', { suspend: true })),
    command: 'rename pvc/data new --dry-run',
  },
  {
    id: 'finished-pods',
    when: 'its controller may run the pod again',
    setUp: andThen(andThen(idle(), finishedPod), (lab) => putUnderController(lab, 'Pod', 'done')),
    command: 'move pvc/data --class fixed --dry-run',
  },
  {
    id: 'source-unchanged',
    when: "an operator's resource has the old size",
    setUp: resized(),
    command: 'finish sts/prometheus-db --dry-run',
  },
  {
    id: 'cannot-pause',
    when: 'an operator that the user had paused runs again',
    setUp: andThen(
      resized((lab) => lab.api.patch('Prometheus', 'db', { spec: { paused: true } })),
      (lab, { operator }) =>
        lab.api.patch('Prometheus', 'db', { spec: { ...operator.manifest('2Gi').spec, paused: false } }),
    ),
    command: 'rollback sts/prometheus-db --dry-run',
  },
];

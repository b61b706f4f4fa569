import { POD } from '../../lab/annotations.ts';
import { expect } from '../harness/index.ts';
import { pod } from './by-hand.ts';

/** The 31st of February never comes. */
const NEVER = '0 0 31 2 *';

/** The CronJob `backup`. Its pods only read the claim, so they are no second writer, and they run until told to end. */
export function cronJob(claimName, { node = undefined, ...spec } = {}) {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName, readOnly: true } }];
  const template = { spec: pod('', claimName, { restartPolicy: 'Never', volumes, nodeName: node }).spec };
  return {
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { name: 'backup' },
    spec: { schedule: NEVER, jobTemplate: { spec: { template } }, ...spec },
  };
}

export function addCronJob(lab, app, spec = {}) {
  return lab.api.create(cronJob(app.claim, spec));
}

/** Starts a Job as the controller would, on the node of the application's pod. With an `exitCode` its pods end at once. */
export async function startJob(lab, name, { exitCode = undefined, ...more } = {}) {
  const { apiVersion, kind, metadata, spec } = await lab.api.get('CronJob', 'backup');
  const owner = { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true };
  const { template } = spec.jobTemplate.spec;
  template.spec.nodeName = (await lab.api.list('Pod', { labelSelector: 'app=app' }))[0]?.spec.nodeName;
  if (exitCode !== undefined) template.metadata = { annotations: { [POD.exitCode]: String(exitCode) } };
  return lab.api.create({
    kind: 'Job',
    metadata: { name, ownerReferences: [owner] },
    spec: { template, ...more },
  });
}

/** The Job's pod, once it is in this phase. */
export function podOfJob(lab, name, phase = 'Running') {
  const query = { labelSelector: `job-name=${name}` };
  return lab.api.untilAll('Pod', (pods) => pods.find(({ status }) => status?.phase === phase), { query });
}

/** Has the Job's running pod end with this status. */
export async function endPod(lab, job, exitCode = 0) {
  const { metadata } = await podOfJob(lab, job);
  await lab.api.patch('Pod', metadata.name, {
    metadata: { annotations: { [POD.exitCode]: String(exitCode) } },
  });
}

/** Runs a Job to its end, which leaves a finished pod on the claim. */
export async function runJob(lab, name) {
  await startJob(lab, name, { exitCode: 0 });
  await lab.api.until('Job', name, ({ status }) => status?.completionTime);
}

/** The CronJob names this claim, and bears no mark of an operation. */
export async function expectCronJob(lab, claim, { suspend = false } = {}) {
  const { metadata, spec } = await lab.api.get('CronJob', 'backup');
  const [volume] = spec.jobTemplate.spec.template.spec.volumes;
  expect([volume.persistentVolumeClaim.claimName, spec.suspend]).toEqual([claim, suspend]);
  expect(JSON.stringify(metadata.annotations ?? {})).not.toContain('kubectl-storage.io');
}

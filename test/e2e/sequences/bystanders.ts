import { expect } from 'vitest';
import { cronJob, expectCronJob } from '../support/cron-jobs.ts';
import { diskOf, isUp } from './pods.ts';

/** The ordinals of the only replicas that an operation may stop, or undefined if it may stop all. */
function mayStop({ app, reader }, { line, swaps, stops = [...(swaps?.keys() ?? [])] }) {
  const isShared = app.claim !== undefined || (reader !== undefined && stops.includes(0));
  return !isShared && (stops.length === 1 || (stops.length > 1 && line.includes('--rolling')))
    ? stops
    : undefined;
}

/** Notes the pods that a command must leave running, and resolves to the function that asserts that it has. */
export async function watchBystanders(sequence, plan) {
  const { app, restarts } = sequence;
  const ordinals = mayStop(sequence, plan.undoes ?? plan);
  // A rollback stops what its operation stopped, though there may be more replicas by now.
  const applies = ordinals && (!plan.undoes || plan.undoes.hadBystanders);
  const serving = async () =>
    (await app.livePods())
      .filter((pod) => isUp(pod) && !ordinals.includes(diskOf(pod)))
      .map(({ metadata }) => `${metadata.name} (${metadata.uid})`);
  const before = applies ? await serving() : [];
  plan.hadBystanders = before.length > 0;
  return async () => {
    if (before.length === 0 || sequence.restarts !== restarts) return;
    expect(await serving(), "the other replicas' pods").toEqual(expect.arrayContaining(before));
  };
}

/** A CronJob on the claim of the first replica. It never starts a Job. */
export async function addBystandingCronJob(sequence) {
  const { claim } = sequence.app.disks.get(0);
  sequence.cronJob = await sequence.lab.api.create(cronJob(claim));
  sequence.note(`  a CronJob names pvc/${claim}`);
}

/** Asserts that it runs, on the claim that has the data now. The commands that `abandon` prints leave our annotation. */
export async function expectCronJobFollows({ app, cronJob, lab, operations }) {
  if (cronJob && !operations.wasAbandoned) await expectCronJob(lab, app.disks.get(0).claim);
}

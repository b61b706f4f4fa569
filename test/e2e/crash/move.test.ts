import { expect } from '../harness/index.ts';
import {
  appInZoneA,
  CANNOT_COPY,
  expectFreshSnapshot,
  expectMoved,
  expectNotMoved,
} from '../support/moving.ts';
import { expectExit } from '../support/expectations.ts';
import { sweep } from './sweep.ts';

const ofApp =
  (command, className, deploy = (lab) => lab.deployApp(), afterwards = () => undefined) =>
  async (lab) => {
    const app = await deploy(lab);
    return {
      command: `move deploy/app ${command} --yes`,
      subject: 'app',
      expectDone: () => expectMoved(lab, app, className).then(() => afterwards(lab, app)),
      expectUndone: () => expectNotMoved(lab, app),
    };
  };

await sweep({ name: 'move', skip: CANNOT_COPY, setUp: ofApp('--class fixed', 'fixed') });

await sweep({
  name: 'move --recopy',
  skip: CANNOT_COPY,
  setUp: ofApp('--class standard --recopy', 'standard'),
});
await sweep({ name: 'move --zone', skip: CANNOT_COPY, setUp: ofApp('--zone zone-b', 'late', appInZoneA) });

await sweep({
  name: 'move --cold --snapshot',
  skip: CANNOT_COPY,
  setUp: ofApp('--class fixed --cold --snapshot', 'fixed', undefined, async (lab, app) => {
    await expectFreshSnapshot(lab, app.volume);
    expect(await lab.api.list('VolumeSnapshot')).toHaveLength(1);
  }),
});

/** A move that --max-downtime has stopped after its first pass, and a command that goes on from there. */
const afterPostponing =
  (command, isRollback = false) =>
  async (lab) => {
    const prepared = await ofApp('--class fixed --max-downtime 0', 'fixed')(lab);
    expectExit(await lab.storage(prepared.command), 1);
    return { ...prepared, command, expectDone: isRollback ? prepared.expectUndone : prepared.expectDone };
  };

await sweep({
  name: 'resume after --max-downtime',
  skip: CANNOT_COPY,
  continues: true,
  setUp: afterPostponing('resume app --max-downtime 1h --yes'),
});
await sweep({
  name: 'rollback after --max-downtime',
  skip: CANNOT_COPY,
  continues: true,
  setUp: afterPostponing('rollback app --yes', true),
});

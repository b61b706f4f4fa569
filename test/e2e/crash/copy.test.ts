import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '../harness/index.ts';
import { claim, isBound } from '../support/by-hand.ts';
import { allowDiscarded, expectNamed, expectTidy, lastingFields } from '../support/copying.ts';
import { expectOriginal, policyOf, PVC } from '../support/expectations.ts';
import { CANNOT_COPY, idleClaim, moveClaim } from '../support/moving.ts';
import { sweep } from './sweep.ts';

/** A rollback keeps a copy that has got its name, so that claim is either gone or whole. */
function outcomes(lab, name, expectData, namespace = lab.namespace) {
  async function expectDone() {
    await expectNamed(lab, name, namespace);
    await expectData();
    await allowDiscarded(lab);
  }
  async function expectUndone() {
    if (await lab.api.in(namespace).find(PVC, name)) return expectDone();
    await allowDiscarded(lab);
    await expectTidy(lab);
    // A run that dies before it has saved its plan leaves its permit, which holds only a digest.
    if (namespace !== lab.namespace) expect(await lab.api.in(namespace).list(PVC)).toEqual([]);
  }
  return { hasNoWayBack: true, expectDone, expectUndone };
}

const scenario = (name, setUp) => sweep({ name, skip: CANNOT_COPY, setUp });

await scenario('copy --stop', async (lab) => {
  const app = await lab.deployApp();
  const { expectDone, expectUndone } = outcomes(lab, 'test', () => app.expectData('test'));
  return {
    command: 'copy deploy/app pvc/test --stop --yes',
    subject: 'app',
    hasNoWayBack: true,
    async expectDone() {
      await expectDone();
      expect((await lab.api.get('Deployment', 'app')).status.readyReplicas).toBe(1);
      expect(await policyOf(lab, app.volume)).toBe('Delete');
    },
    expectUndone: () => expectUndone().then(() => expectOriginal(lab, app)),
  };
});

await scenario('copy --to-namespace --leave-stopped', async (lab) => {
  const [app, namespace] = await Promise.all([lab.deployApp(), lab.anotherNamespace()]);
  const { expectDone, expectUndone } = outcomes(
    lab,
    app.claim,
    () => app.expectData(app.claim, 0, namespace),
    namespace,
  );
  return {
    command: `copy deploy/app --to-namespace ${namespace} --leave-stopped --cold --yes`,
    subject: 'app',
    hasNoWayBack: true,
    async expectDone() {
      await expectDone();
      expect(await lab.api.list('Pod')).toEqual([]);
    },
    expectUndone: () => expectUndone().then(() => expectOriginal(lab, app)),
  };
});

await scenario('copy --from-snapshot', async (lab) => {
  const { text } = await idleClaim(lab, 'data');
  const expectData = async () => {
    await lab.data.expect('test', text);
    expect(await lab.api.list('VolumeSnapshot')).toEqual([]);
  };
  return {
    command: 'copy pvc/data pvc/test --from-snapshot --yes',
    subject: 'pvc/data',
    ...outcomes(lab, 'test', expectData),
  };
});

await scenario('copy to an empty claim', async (lab) => {
  const { text } = await idleClaim(lab, 'data');
  await lab.api.create(claim('test'));
  const volume = (await lab.api.until(PVC, 'test', isBound)).spec.volumeName;
  async function expectItsOwn() {
    expect([await expectNamed(lab, 'test'), await policyOf(lab, volume)]).toEqual([volume, 'Delete']);
    if (readdirSync(lab.disk(volume)).some((name) => name !== 'lost+found'))
      await lab.data.expect('test', text);
  }
  return {
    command: 'copy pvc/data pvc/test --yes',
    subject: 'pvc/data',
    hasNoWayBack: true,
    expectDone: () => expectItsOwn().then(() => lab.data.expect('test', text)),
    expectUndone: expectItsOwn,
  };
});

await scenario('copy of a retired volume to a folder', async (lab) => {
  const { volume, text } = await idleClaim(lab, 'data');
  await moveClaim(lab, 'data');
  const [before, file] = [await lastingFields(lab, volume), join(lab.folder, 'out', 'seed.txt')];
  async function expectUndone() {
    expect(await lastingFields(lab, volume)).toEqual(before);
    await expectTidy(lab);
    if (existsSync(join(lab.folder, 'out'))) expect(readFileSync(file, 'utf8')).toBe(text);
  }
  return {
    command: `copy pv/${volume} ./out --yes`,
    subject: `pv/${volume}`,
    hasNoWayBack: true,
    expectDone: () => expectUndone().then(() => expect(existsSync(file)).toBe(true)),
    expectUndone,
  };
});

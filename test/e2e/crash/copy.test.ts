import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync, readdirSync, readFileSync } from 'node:fs';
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

await scenario('copy --to-context --stop', async (lab) => {
  const [app, second] = await Promise.all([lab.deployApp(), lab.secondCluster()]);
  const expectData = async () => {
    const { spec } = await second.api.get(PVC, app.claim);
    const [source, copy] = [lab.labLog(app.volume), second.labLog(spec.volumeName)];
    expect(copy).toEqual(source.slice(0, copy.length));
    expect(copy).toEqual(
      expect.arrayContaining(source.filter(({ podUid }) => podUid === app.pod.metadata.uid)),
    );
  };
  async function expectUndone() {
    await allowDiscarded(second);
    if (await second.api.find(PVC, app.claim)) await expectNamed(second, app.claim).then(expectData);
    else expect(await second.api.list(PVC)).toEqual([]);
    await expectTidy(lab);
    expect((await lab.api.get('Deployment', 'app')).status.readyReplicas).toBe(1);
    expect(await policyOf(lab, app.volume)).toBe('Delete');
  }
  return {
    command: 'copy deploy/app --to-context second --stop --yes',
    subject: 'app',
    second,
    hasNoWayBack: true,
    expectDone: () => expectNamed(second, app.claim).then(expectUndone),
    expectUndone,
  };
});

await scenario('copy of an archive to a claim', async (lab) => {
  writeFileSync(join(lab.folder, 'seed.txt'), lab.namespace);
  execFileSync('tar', ['-cf', 'data.tar', 'seed.txt'], { cwd: lab.folder });
  return {
    command: 'copy data.tar pvc/test --yes',
    subject: 'pvc/test',
    ...outcomes(lab, 'test', () => lab.data.expect('test', lab.namespace)),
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

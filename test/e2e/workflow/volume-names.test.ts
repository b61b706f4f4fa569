import { FULL_SUITE } from '../../full-suite.ts';
import { expect, test } from '../harness/index.ts';
import { expectExit, PVC } from '../support/expectations.ts';
import { releasedVolume } from '../support/released-volume.ts';

test.concurrent('a volume is accepted by its name as a plan shortens it', async ({ lab }) => {
  lab.requireLab();
  const volume = await releasedVolume(lab, 'gone');
  const short = volume.slice(0, 'pvc-12345678'.length);
  const { stderr } = expectExit(await lab.storage(`rebind pv/${short} back --yes`));
  expect(stderr).toContain(`pv/${short} stands for pv/${volume}.`);
  expect((await lab.api.get(PVC, 'back')).spec.volumeName).toBe(volume);
  expect(expectExit(await lab.storage(`status pv/${short}`)).stdout).toContain(volume);
  expect(expectExit(await lab.storage(`retain pv/${short} --yes`)).stdout).toContain('Nothing to do');
});

test.runIf(FULL_SUITE).concurrent('a plan that was saved with a short name applies', async ({ lab }) => {
  const volume = await releasedVolume(lab, 'gone');
  const short = volume.slice(0, -1);
  expectExit(await lab.storage(`wait pv/${short}`));
  expectExit(await lab.storage(`rebind ${short} back --out plan.json`));
  expectExit(await lab.storage('apply plan.json --yes'));
  expect((await lab.api.get(PVC, 'back')).spec.volumeName).toBe(volume);
});

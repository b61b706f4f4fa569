import { expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, classWith, expectMoved } from '../../support/moving.ts';
import { deletesClaim, runUntil } from '../../support/pausing.ts';

test.runIf(FULL_SUITE && !CANNOT_COPY).concurrent.for(['deploy/app', '--all'])(
  'move %s --recopy copies once for each time that the class is created',
  async (target, { lab }) => {
    const className = await classWith(lab, {});
    const app = await lab.deployApp({ class: className });
    const command = `move ${target} --class ${className} --recopy --yes`;
    const volumeNow = async () => (await lab.api.get(PVC, app.claim)).spec.volumeName;
    await (await runUntil(lab, command, deletesClaim(app.claim))).kill();
    expectExit(await lab.storage(command));
    const [volume] = await expectMoved(lab, app, className);
    expectExit(await lab.storage(command));
    expect(await volumeNow()).toBe(volume);

    const { provisioner } = await lab.api.get('StorageClass', className);
    await lab.api.remove('StorageClass', className);
    await lab.api.create({ kind: 'StorageClass', metadata: { name: className }, provisioner });
    expectExit(await lab.storage(command));
    await expectMoved(lab, { ...app, volumes: [volume] }, className);
  },
);

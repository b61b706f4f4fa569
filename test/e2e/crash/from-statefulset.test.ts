import { expect } from '../harness/index.ts';
import { PVC } from '../support/expectations.ts';
import { renamedByHand, SHAPES, statefulSetWithData, untilAllReady } from '../support/statefulsets.ts';
import { rollbackOf } from './migration.ts';
import { sweep } from './sweep.ts';

const DELETES = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Retain' } };

function migration(shape, options) {
  return async (lab) => {
    const set = await statefulSetWithData(lab, options);
    const andPods = () => shape === SHAPES.samePods && set.expectSamePods();
    return {
      command: `migrate sts/app ${shape.flags} --yes`,
      subject: 'sts/app',
      expectDone: () => set.expectOn(shape).then(andPods),
      expectUndone: () => set.expectOriginal().then(andPods),
    };
  };
}

const inPlace = migration(SHAPES.inPlace, { replicas: 1, ...DELETES });

await sweep({
  name: 'migrate a StatefulSet to another name',
  setUp: migration(SHAPES.renamed, { replicas: 1, scaledDown: 1 }),
});
await sweep({ name: 'migrate a StatefulSet to another template', setUp: inPlace });
await sweep({ name: 'the rollback from another template', continues: true, setUp: rollbackOf(inPlace) });
await sweep({
  name: 'migrate a StatefulSet around its pods',
  setUp: migration(SHAPES.samePods, { replicas: 1, ...DELETES }),
});
await sweep({
  name: 'migrate a StatefulSet to a Deployment',
  setUp: migration(SHAPES.deployment, { replicas: 1 }),
});

await sweep({
  name: 'migrate --replace',
  async setUp(lab) {
    const set = await renamedByHand(lab, { replicas: 1 });
    return {
      command: `migrate sts/app ${SHAPES.renamed.flags} --replace --yes`,
      subject: 'sts/app',
      expectDone: () => set.expectOn(SHAPES.renamed),
      async expectUndone() {
        await untilAllReady(lab, 'StatefulSet', 'db', 1);
        const claims = await lab.api.list(PVC);
        expect(
          claims.map(({ metadata, spec, status }) => [metadata.name, spec.volumeName, status.phase]),
        ).toEqual([
          ['data-app-0', set.volumes[0], 'Bound'],
          ['files-db-0', set.blank[0], 'Bound'],
        ]);
      },
    };
  },
});

// resume and rollback.
import { expect } from 'vitest';
import { scale } from '../../support/by-hand.ts';
import { journalsOf, policyOf, PVC } from '../../support/expectations.ts';
import { appInGit, ownerOf } from '../../support/gitops-owner.ts';
import { untilAllReady } from '../../support/statefulsets.ts';
import { andThen, app, idle, killed, replicas, run, seeded } from '../scenes.ts';

const moveTo = (className) => async (lab, scene) => {
  await run(lab, `move pvc/${scene.claim} --class ${className}`);
  lab.expectCopy((await lab.api.get(PVC, scene.claim)).spec.volumeName);
};
const movedApp = andThen(app(), moveTo('fixed'));

/** A rename, and after it a rename of the new claim. The scene's `more` is the first one's journal. */
const renamedTwice = andThen(idle(), async (lab) => {
  await run(lab, 'rename pvc/data second');
  const [{ name }] = await journalsOf(lab);
  await run(lab, 'rename pvc/second third');
  return name;
});

/** A migration that was killed before its downtime, and whose Deployment has been edited since. */
const editedMeanwhile = andThen(andThen(app(), killed('migrate app', 'stop')), async (lab) => {
  await lab.api.patch('Deployment', 'app', {
    spec: { template: { metadata: { labels: { new: 'label' } } } },
  });
  await lab.kubectl('rollout status deploy/app');
});
const RESUME = 'resume deploy/app --dry-run';

export const RECOVERY = [
  {
    id: 'older-data',
    when: 'the writes since a move are discarded',
    setUp: movedApp,
    command: 'rollback pvc/app-data --dry-run',
    pick: /--discard-writes/,
    kind: 'acts',
    after: expectClass('standard'),
  },
  {
    id: 'older-data',
    when: 'the writes since a move are kept',
    setUp: async (lab) => movedApp(lab).then(() => seeded(lab, 'app-data')),
    command: 'rollback pvc/app-data --dry-run',
    pick: / move /,
    kind: 'replaces',
    after: expectClass('standard'),
  },
  {
    id: 'later-operation',
    when: 'the claim was renamed again',
    setUp: renamedTwice,
    command: ({ more }) => `rollback ${more} --dry-run`,
    dataIn: 'second',
  },
  {
    id: 'name-taken',
    when: 'another workload has a claim of the old name',
    setUp: andThen(idle(), async (lab) => {
      await run(lab, 'rename pvc/data new');
      const [{ name }] = await journalsOf(lab);
      await lab.api.untilGone(PVC, 'data');
      await lab.deployApp({ claims: [{ name: 'data' }] });
      return name;
    }),
    command: ({ more }) => `rollback ${more} --dry-run`,
    fill: { 'NEW-NAME': 'theirs' },
    after: (lab) => lab.api.untilGone(PVC, 'data'),
    dataIn: 'new',
  },
  {
    id: 'plan-outdated',
    when: 'the Deployment was edited',
    setUp: editedMeanwhile,
    command: RESUME,
    again: 'migrate app --dry-run',
  },
  {
    id: 'stays-open',
    when: 'it is rolled back',
    setUp: editedMeanwhile,
    command: RESUME,
    pick: / rollback /,
    again: 'migrate app --dry-run',
  },
  {
    id: 'stays-open',
    when: 'it is abandoned',
    setUp: editedMeanwhile,
    command: RESUME,
    pick: / abandon /,
    again: 'audit',
    after: expectNothingOpen,
  },
  {
    id: 'replicas-added',
    when: 'the renamed StatefulSet was scaled up',
    setUp: andThen(replicas(1), async (lab) => {
      await run(lab, 'migrate sts/app --template data=files');
      await scale(lab, 'StatefulSet', 2);
      await untilAllReady(lab, 'StatefulSet', 'app', 2);
    }),
    command: 'rollback sts/app --dry-run',
    after: (lab) => lab.api.untilGone('Pod', 'app-1'),
    dataIn: 'files-app-0',
  },
  {
    id: 'edited-since',
    when: 'the StatefulSet was edited',
    setUp: andThen(app(), async (lab) => {
      await run(lab, 'migrate app');
      await lab.api.patch('StatefulSet', 'app', { spec: { minReadySeconds: 1 } });
    }),
    command: 'rollback app --dry-run',
    kind: 'shows',
    output: 'minReadySeconds: 1',
    dataIn: 'data-app-0',
  },
  {
    id: 'stays-retained',
    when: 'a migration under Flux is rolled back',
    async setUp(lab) {
      const { app: scene, manifests } = await appInGit(lab);
      await ownerOf(lab, 'Kustomization', manifests);
      await run(lab, 'migrate app');
      return scene;
    },
    command: 'rollback app --yes',
    kind: 'acts',
    after: async (lab, { volume }) => expect(await policyOf(lab, volume)).toBe('Delete'),
  },
];

function expectClass(name) {
  return async (lab) => expect((await lab.api.get(PVC, 'app-data')).spec.storageClassName).toBe(name);
}

async function expectNothingOpen(lab) {
  expect((await journalsOf(lab)).map(({ state }) => state)).toEqual(['abandoned']);
}

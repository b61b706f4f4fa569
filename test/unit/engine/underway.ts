import { ORIGINAL_POLICY } from '../../../src/storage/protection.ts';
import { putStamp } from '../../../src/storage/stamp.ts';
import { recordStopped } from '../../../src/kube/objects/workloads.ts';
import { groupBy } from '../../../src/lib/lists.ts';
import { planAfter } from '../commands/migrate/world.ts';
import { planOperation } from '../commands/world.ts';
import { MemoryApi } from './memory-api.ts';

/** Such as `stop: stop app`. */
export function brief({ stage, action, volume, object, workload, statefulSet }) {
  const name = volume ?? (object ?? workload ?? statefulSet)?.name;
  return `${stage}: ${action}${name ? ` ${name}` : ''}`;
}

/** A plan and the world that it was made in, for a case to move on as the operation, or someone else, would. */
export function underway(command, setUp = (world) => world, options = {}) {
  let world;
  const capture = (planned) => setUp((world = planned));
  const plan = command === 'migrate' ? planAfter(capture) : planOperation(command, capture, options);
  const stamp = { journal: 'ci/storage-test.1', id: 'ours', command, epoch: 1 };
  const made = {};
  const bind = (claim, volume = world.volume) => {
    const { namespace, name, uid } = claim.metadata;
    volume.spec.claimRef = { namespace, name, uid };
    claim.spec.volumeName = volume.metadata.name;
    claim.status = { phase: 'Bound' };
  };
  return {
    ...world,
    plan: structuredClone(plan),
    stamp,
    /** By manifest. */
    made,
    bind,
    prepare() {
      world.volume.spec.persistentVolumeReclaimPolicy = 'Retain';
      const { original } = plan.steps.find((step) => step.action === 'set-policy');
      if (original) world.volume.metadata.annotations[ORIGINAL_POLICY] = original;
      for (const object of [world.volume, world.deployment]) putStamp(object, stamp);
      for (const { action, stage, manifest } of plan.steps) {
        if (action !== 'create' || stage !== 'prepare') continue;
        made[manifest] = structuredClone(plan.objects[manifest]);
        made[manifest].metadata.uid = `made-${manifest}`;
        putStamp(made[manifest], { ...stamp, made: manifest });
        world.add(made[manifest]);
      }
    },
    stop() {
      recordStopped(world.deployment, world.deployment.spec.replicas);
      world.deployment.spec.replicas = 0;
      world.deployment.status = {};
      world.remove(world.pod);
    },
    view: () => ({ cluster: new MemoryApi(world.objects).cluster, stamp }),
    state: () => ({
      namespace: 'ci',
      objects: Object.fromEntries(groupBy(world.objects, ({ kind }) => [kind])),
      unreadable: [],
      missingOwners: [],
    }),
  };
}

/** How far a rename of `home` to `wiki` has got. */
export const RENAME = {
  untouched: (world) => world,
  prepared: (world) => world.prepare(),
  stopped(world) {
    world.prepare();
    world.stop();
  },
  swapped(world) {
    RENAME.stopped(world);
    world.bind(world.made['pvc-wiki']);
    world.claim.status.phase = 'Lost';
    world.spec.volumes[0].persistentVolumeClaim.claimName = 'wiki';
  },
  started(world) {
    RENAME.swapped(world);
    recordStopped(world.deployment, undefined);
    world.deployment.spec.replicas = 1;
    world.deployment.status = { readyReplicas: 1 };
  },
  finished(world) {
    RENAME.started(world);
    world.remove(world.claim);
  },
};

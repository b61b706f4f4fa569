import { object, planAfter } from './migrate/world.ts';

export const targeting = (kind, name) => ({ target: { kind, namespace: 'ci', name } });

/** A further Bound claim, like `home`, and its volume. */
export function addClaim(world, name) {
  const [claim, volume] = structuredClone([world.claim, world.volume]);
  Object.assign(claim.metadata, { name, uid: `uid-${name}` });
  Object.assign(volume.metadata, { name: `disk-${name}`, uid: `uid-disk-${name}` });
  claim.spec.volumeName = volume.spec.csi.volumeHandle = volume.metadata.name;
  Object.assign(volume.spec.claimRef, { name, uid: claim.metadata.uid });
  world.add(claim, volume);
  return { claim, volume };
}

/** The StatefulSet `db`, with a claim of ordinal 0 for each template. */
export function addSet(world, templates = ['data'], replicas = 1) {
  const [first] = templates.map((name) => addClaim(world, `${name}-db-0`));
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  world.setClaim = first?.claim;
  world.set = object('StatefulSet', 'db', {
    spec: {
      replicas,
      template: { spec: { containers: [{ name: 'main', image: 'db:1.2.3', readinessProbe: {} }] } },
      volumeClaimTemplates: templates.map((name) => ({ metadata: { name }, spec })),
    },
    status: { replicas, updatedReplicas: replicas, readyReplicas: replicas },
  });
  world.add(world.set);
}

const SET_UPS = {
  rename: () => ({ claim: 'home', to: 'wiki' }),
  rebind(world) {
    const { claim, volume } = addClaim(world, 'gone');
    world.remove(claim);
    volume.status.phase = 'Released';
    volume.spec.persistentVolumeReclaimPolicy = 'Retain';
    world.released = volume;
    return { volume: volume.metadata.name, claim: 'wiki' };
  },
  resize: () => ({ ...targeting('PersistentVolumeClaim', 'home'), size: '2Gi' }),
  modify(world) {
    world.volume.metadata.annotations = { 'pv.kubernetes.io/provisioned-by': world.volume.spec.csi.driver };
    world.add(object('StorageClass', 'slow', { provisioner: world.volume.spec.csi.driver }));
    return { ...targeting('PersistentVolumeClaim', 'home'), className: 'slow' };
  },
  move(world) {
    world.add(object('StorageClass', 'slow'));
    return { ...targeting('PersistentVolumeClaim', 'home'), className: 'slow' };
  },
};

/** The plan of a request that nothing hinders, but for the change and the options. */
export function planOperation(command, change = (world) => world, options = {}) {
  return planAfter((world) => {
    world.class = world.objects.find(({ kind }) => kind === 'StorageClass');
    world.class.allowVolumeExpansion = true;
    world.request = { command, ...SET_UPS[command](world), ...options };
  }, change);
}

import { object, planAfter } from '../migrate/world.ts';

/** A move of the Deployment `app`, whose pod is on node `a` of `a` and `b`, to the class `slow`. */
export function planMove(change = (world) => world, options = {}) {
  return planAfter((world) => {
    const target = { kind: 'Deployment', namespace: 'ci', name: 'app' };
    world.request = { command: 'move', target, className: 'slow', ...options };
    world.slow = object('StorageClass', 'slow', { provisioner: 'slow', reclaimPolicy: 'Delete' });
    world.add(world.slow);
  }, change);
}

export const onHost = (host) => ({
  nodeSelectorTerms: [{ matchExpressions: [{ key: 'host', operator: 'In', values: [host] }] }],
});
export const onlyOn = (host) => (world) =>
  (world.slow.allowedTopologies = [{ matchLabelExpressions: [{ key: 'host', values: [host] }] }]);
export const localTo = (host, volume) => (world) =>
  ((volume ?? world.volume).spec.nodeAffinity = { required: onHost(host) });
export const hostPath = ({ volume }) =>
  Object.assign(volume.spec, { csi: undefined, hostPath: { path: '/srv' } });

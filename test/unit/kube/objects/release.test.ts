import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  claimsOf,
  hasStopped,
  mayHoldVolumes,
  PARKING_GATE,
  workloadOf,
} from '../../../../src/kube/objects/pods.ts';
import { holdsOn, observePod } from '../../../../src/kube/objects/release.ts';
import { asText } from '../../as-text.ts';

const ID = 'kubernetes.io/csi/d^h';
const [running, terminated, waiting] = ['running', 'terminated', 'waiting'].map((state) => ({
  state: { [state]: {} },
}));
const volumes = [{ persistentVolumeClaim: { claimName: 'data' } }];

function pod({
  phase = 'Running',
  states = [running],
  deleting = false,
  owner = 'web-5d',
  status = {},
  ...spec
} = {}) {
  const ownerReferences = [{ kind: 'ReplicaSet', name: owner, controller: true }];
  const metadata = { name: 'p', uid: 'u', labels: { 'pod-template-hash': '5d' }, ownerReferences };
  return {
    metadata: { ...metadata, deletionTimestamp: deleting ? 'now' : undefined },
    spec: { nodeName: 'n', volumes, ...spec },
    status: { phase, containerStatuses: states, ...status },
  };
}

describe('a pod', () => {
  test.each([
    ['running', {}, false],
    ['between restarts', { states: [terminated] }, false],
    ['deleted, all terminated', { deleting: true, states: [terminated, terminated] }, true],
    ['deleted, one still running', { deleting: true, states: [terminated, running] }, false],
    ['deleted, one about to start', { deleting: true, states: [waiting] }, false],
    ['deleted, with no report', { deleting: true, states: [] }, false],
    [
      'deleted, a sidecar running',
      { deleting: true, states: [terminated], status: { initContainerStatuses: [running] } },
      false,
    ],
    [
      'Failed, a debug container running',
      { phase: 'Failed', states: [terminated], status: { ephemeralContainerStatuses: [running] } },
      false,
    ],
    ['Failed by its phase alone', { phase: 'Failed' }, false],
    ['Completed', { phase: 'Succeeded', states: [terminated] }, true],
    ['Evicted', { phase: 'Failed', states: [] }, true],
  ])('that is %s', (_, options, stopped) => expect(hasStopped(pod(options))).toBe(stopped));

  test('that is parked holds nothing; one behind another gate may', () => {
    const gated = (name) => mayHoldVolumes(pod({ phase: 'Pending', schedulingGates: [{ name }] }));
    expect([gated(PARKING_GATE), gated('other')]).toEqual([false, true]);
  });

  test("belongs to a Deployment only through a ReplicaSet that has the pod's hash", () => {
    expect(workloadOf(pod())).toEqual({ kind: 'Deployment', name: 'web' });
    expect(workloadOf(pod({ owner: 'web' }))).toEqual({ kind: 'ReplicaSet', name: 'web' });
    expect(workloadOf({ metadata: {} })).toBeUndefined();
  });

  test('names each claim once', () => {
    expect(claimsOf({ volumes: [...volumes, { emptyDir: {} }, ...volumes] })).toEqual(['data']);
  });
});

const ended = pod({ deleting: true, states: [terminated] });

function finishedWithGrace(seconds) {
  const finished = pod({ deleting: true, phase: 'Succeeded', states: [terminated] });
  return { ...finished, metadata: { ...finished.metadata, deletionGracePeriodSeconds: seconds } };
}

/** The disk, one node `n`, and what is known of them. */
function holds({ pods = [], seen = [], node = 'ready', inUse, attached, confirmed, onlyObserves, ...disk }) {
  const conditions = [{ type: 'Ready', status: node === 'ready' ? 'True' : 'Unknown' }];
  const taints = node === 'out of service' ? [{ key: 'node.kubernetes.io/out-of-service' }] : [];
  const status = { conditions, volumesInUse: [inUse ? ID : `${ID}2`] };
  const source = { persistentVolumeName: attached ? 'disk' : 'other' };
  return holdsOn(
    { volume: 'disk', claims: ['data'], id: ID, attachable: true, ...disk },
    {
      ...{ namespace: 'ci', onlyObserves, pods, observedPods: [...pods, ...seen].map(observePod) },
      attachments: [{ metadata: { name: 'a' }, spec: { nodeName: 'n', source } }],
      nodes: node === 'deleted' ? [] : [{ metadata: { name: 'n' }, spec: { taints }, status }],
      confirmedStopped: confirmed ? [confirmed] : [],
    },
  );
}

describe('the advice for a pod that holds a disk', () => {
  const bare = (options) => {
    const { metadata, ...rest } = pod(options);
    return { ...rest, metadata: { ...metadata, ownerReferences: [] } };
  };

  test.each([
    ['with no controller', { pods: [bare()] }, 'kubectl delete pod/p -n ci'],
    ['that is stopping', { pods: [bare({ deleting: true })] }, 'kubectl describe pod p -n ci'],
    ['of a Deployment', { pods: [pod()] }, 'kubectl describe pod p -n ci'],
    ['that wait sees', { pods: [bare()], onlyObserves: true }, 'kubectl describe pod p -n ci'],
  ])('%s', (_, state, command) => expect(asText(holds(state))[0].next.at(-1)).toBe(command));
});

describe('a disk is held', () => {
  const everything = { pods: [pod()], inUse: true, attached: true };
  const nfs = { attachable: false, id: undefined };
  const shared = { onlyPodsOf: ['Deployment/web'] };

  // prettier-ignore
  test.each([
    ['by nothing', {}, []],
    ['by a pod, its node and its attachment', everything, ['pod', 'node', 'attachment']],
    ['by a pod that is yet to be scheduled', { pods: [pod({ nodeName: undefined, phase: 'Pending', states: [] })] }, ['pod']],
    ['by a pod that only its phase calls finished', { pods: [pod({ phase: 'Failed' })] }, ['pod']],
    ['not by an Evicted or Completed pod', { pods: [pod({ phase: 'Failed', states: [] }), pod({ phase: 'Succeeded', states: [terminated] })] }, []],
    ['not by a pod on another claim', { pods: [pod({ volumes: [] })] }, []],
    ['by an attachment after the pod has stopped', { seen: [ended], attached: true }, ['attachment']],
    ['by a node after the pod has stopped', { seen: [ended], inUse: true }, ['node']],
    ['by a vanished pod while its node has the disk', { seen: [pod()], inUse: true }, ['vanished pod', 'node']],
    ['not by a vanished pod once its Ready node has let go', { seen: [pod()] }, []],
    ['by a vanished pod on a silent node, even once detached', { seen: [pod()], node: 'silent' }, ['vanished pod']],
    ['not by a pod that was seen to stop on a node now silent', { seen: [ended], node: 'silent' }, []],
    ['by a vanished pod if it is never attached', { ...nfs, seen: [pod()] }, ['vanished pod']],
    ['not by one that was seen to stop, if it is never attached', { ...nfs, seen: [ended] }, []],
    ['by a finished pod that its node is still unmounting, if it is never attached', { ...nfs, pods: [finishedWithGrace(30)] }, ['pod']],
    ['not by one that only a finalizer keeps', { ...nfs, pods: [finishedWithGrace(0)] }, []],
    ['not by one whose node has fallen silent since', { ...nfs, pods: [finishedWithGrace(30)], node: 'silent' }, []],
    ['not by one whose Ready node reports no use of the disk', { pods: [finishedWithGrace(30)] }, []],
    ['not by one that a person vouches for, if it is never attached', { ...nfs, seen: [pod()], confirmed: 'n' }, []],
    ['by all on a silent node', { ...everything, node: 'silent' }, ['pod', 'node', 'attachment']],
    ['by nothing on a deleted node', { ...everything, node: 'deleted' }, []],
    ['by nothing on a node that is out of service', { ...everything, node: 'out of service' }, []],
    ['by nothing on a silent node that a person vouches for', { ...everything, node: 'silent', confirmed: 'n' }, []],
    ['as before if they vouch for another node', { seen: [pod()], node: 'silent', confirmed: 'm' }, ['vanished pod']],
    ["whatever a person says against a Ready node's report", { ...everything, confirmed: 'n' }, ['pod', 'node', 'attachment']],
    ['only by our own pods if it is shared', { ...everything, ...shared, pods: [pod(), pod({ owner: 'other-5d' })] }, ['pod']],
    ['by our vanished pod if it is shared', { ...shared, seen: [pod()] }, ['vanished pod']],
  ])('%s', (_, context, expected) => expect(holds(context).map(({ by }) => by)).toEqual(expected));

  test('without hope only where no evidence can come', () => {
    const situations = [{ ...nfs }, { ...nfs, node: 'silent' }, { inUse: true }];
    const firstHolds = situations.map((context) => holds({ ...context, seen: [pod()] })[0]);
    expect(firstHolds.map(({ hopeless }) => hopeless)).toEqual([true, undefined, undefined]);
  });

  test('by pods that vanished from several nodes, until one run confirms them all', () => {
    const disk = { volume: 'disk', claims: ['data'], attachable: false };
    const nodes = ['a', 'b'].map((name) => ({
      metadata: { name },
      spec: {},
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    }));
    const observedPods = ['a', 'b'].map((nodeName) => observePod(pod({ nodeName })));
    const advice = (confirmedStopped) =>
      holdsOn(disk, { pods: [], attachments: [], nodes, observedPods, confirmedStopped })[0]?.next.at(-1);
    const both = 'then run again with --confirm-stopped a --confirm-stopped b.';
    expect([[], ['a'], ['a', 'b']].map(advice)).toEqual([both, both, undefined]);
  });

  test('whenever a node in service shows any sign of it and nobody has vouched', () => {
    const some = fc.subarray([pod(), ended]);
    const context = fc.record({
      ...{ pods: some, seen: some, node: fc.constantFrom('ready', 'silent') },
      ...{ inUse: fc.boolean(), attached: fc.boolean(), attachable: fc.boolean() },
    });
    const isSafe = (one) => !(one.inUse || one.attached || one.pods.length > 0) || holds(one).length > 0;
    fc.assert(fc.property(context, isSafe), { seed: 1 });
  });
});

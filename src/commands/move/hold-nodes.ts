// Karpenter removes a node seconds after its last pod. The final pass, and then the application, would wait for a new one.
import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { suffixed } from '../../kube/objects/names.ts';
import { isOfKarpenter } from '../../kube/objects/platforms.ts';
import { HOSTNAME } from '../../kube/objects/scheduling.ts';
import type { Pod } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { distinctBy } from '../../lib/lists.ts';
import type { PlanBuilder } from '../../planning/builder.ts';
import { nameTaken } from '../../planning/checks/existence.ts';
import { podsFitQuota } from '../../planning/checks/quota.ts';
import { trialPod } from '../../planning/trial-pod.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { podsOfFinalPass, type ClaimMove } from './snapshot-move.ts';

/** A move that is never finished must not keep a node for ever. */
const HOLD_SECONDS = 24 * 60 * 60;

/** An idle pod beside the application's. It names no node, since the application may go to another before the stop. */
function holderOf(state: ClusterState, move: ClaimMove): Pod[] {
  const { workload, ordinal, pods } = move.replica;
  const node = named(state, 'Node', pods[0]?.spec.nodeName);
  if (!workload || !node || !isOfKarpenter(node)) return [];
  const labelSelector =
    ordinal === undefined
      ? workload.spec.selector
      : { matchLabels: { 'statefulset.kubernetes.io/pod-name': `${workload.metadata.name}-${ordinal}` } };
  const podAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector, topologyKey: HOSTNAME }],
  };
  const like = podSpecOf(workload);
  const { image, resources } = podsOfFinalPass(move)[0].spec.containers[0]!;
  const needsResources = all(state, 'ResourceQuota').length + all(state, 'LimitRange').length > 0;
  const { metadata, spec, ...head } = trialPod(state, {
    claim: move.claim,
    mounts: [],
    like,
    where: { affinity: { podAffinity }, tolerations: like.tolerations },
    image,
    resources: needsResources ? resources : undefined,
  });
  const containers = spec.containers.map((one) => ({ ...one, command: ['sleep', String(HOLD_SECONDS)] }));
  return [
    {
      ...head,
      metadata: { ...metadata, name: suffixed(move.claim.metadata.name, 'hold') },
      // As a container's first process, sleep ignores SIGTERM.
      spec: { ...spec, containers, terminationGracePeriodSeconds: 1 },
    },
  ];
}

/** Adds the pods that keep the application's nodes through the downtime, if the quota has room for them. */
export function holdNodes(builder: PlanBuilder, state: ClusterState, moves: ClaimMove[]): void {
  const oneEach = distinctBy(moves, ({ replica }) => replica.moving[0]!.claim.metadata.name);
  const holders = oneEach.flatMap((move) => holderOf(state, move));
  const specs = [...holders, ...moves.slice(0, COPIES_AT_ONCE).flatMap(podsOfFinalPass)].map(
    ({ spec }) => spec,
  );
  if (podsFitQuota(state, specs, []).length > 0) return;
  for (const holder of holders) {
    const { create, remove } = builder.manifest(holder, { remark: 'so that Karpenter keeps the node' });
    builder.findings.push(...nameTaken(state, holder, 'If an earlier move left it, delete it.'));
    builder.add('prepare', create);
    builder.add('cleanup', remove);
    builder.addRollback('cleanup', remove);
  }
}

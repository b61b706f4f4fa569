import type { Stage } from '../../engine/plan/plan.ts';
import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { ref, targetOf } from '../../kube/objects/kinds.ts';
import { isUp } from '../../kube/objects/pods.ts';
import type { ClaimTemplate, StatefulSet } from '../../kube/objects/types.ts';
import { replicaPods } from '../../kube/objects/volumes.ts';
import { groupBy } from '../../lib/lists.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { prepareRecreation } from '../../planning/claim-templates.ts';
import type { Replica } from '../../planning/placement/replicas.ts';
import {
  addPlaceholderPod,
  stepsAround,
  type Around,
  servingAfterOutage,
} from '../../planning/replica-outage.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import type { StepOf } from '../../steps/index.ts';
import { type ClaimMove, podsOfFinalPass, isByCopy } from './snapshot-move.ts';
import { addPass, swapVolumes, addFinalPass } from './steps.ts';

type Create = StepOf<'create'>;

export function podOfReplica({ workload, ordinal }: Replica): string {
  return `${workload?.metadata.name}-${ordinal}`;
}

/**
 * Groups the moves by replica. Replicas that are down come first, lowest ordinal first, which is the order in which
 * they can start. The others follow from the highest ordinal, as in a rollout.
 */
function inOrder(state: ClusterState, moves: ClaimMove[]): ClaimMove[][] {
  const turnOf = ({ replica }: ClaimMove): number => {
    const ordinal = replica.ordinal ?? 0;
    return isUp(named(state, 'Pod', podOfReplica(replica))) ? -ordinal : ordinal - Number.MAX_SAFE_INTEGER;
  };
  return [...groupBy(moves, ({ replica }) => [replica]).values()].sort(([a], [b]) => turnOf(a) - turnOf(b));
}

/** Adds a phase for each replica. Each creates the StatefulSet again, with `templates`. */
export function addRollingSteps(
  builder: PlanBuilder,
  state: ClusterState,
  statefulSet: StatefulSet,
  moves: ClaimMove[],
  templates: ClaimTemplate[],
): void {
  const { fresh, old } = prepareRecreation(builder, state, statefulSet, { templates });
  const replicas = inOrder(state, moves);
  const isOnly = replicas.length === 1;
  builder.inPhases(replicas, (own) => {
    const pod = ref('Pod', podOfReplica(own[0]!.replica), state.namespace);
    addPlaceholderPod(builder, pod, podsOfFinalPass(own[0]!)[0].spec);
    const disks = own.map(({ disk }) => disk);
    const around = (creation: Create, volumeOf: (move: ClaimMove) => string, awaitReady: boolean) => {
      const claims = Object.fromEntries(own.map((move) => [move.claim.metadata.name, volumeOf(move)]));
      const workload = targetOf<'StatefulSet'>(statefulSet);
      const count = statefulSet.spec.replicas ?? 1;
      const serving = isOnly ? servingAfterOutage(state, statefulSet, pod.name, awaitReady) : undefined;
      return stepsAround({ workload, replicas: count, pod, disks, claims, awaitReady, serving }, creation);
    };
    // A replica that is ill on its node may stay ill. It is waited for only if another must stop after it.
    const live = named(state, 'Pod', pod.name);
    const isIll = live?.spec.nodeName !== undefined && !isUp(live);
    const forth = around(fresh.create, ({ newVolume }) => newVolume, !(isOnly && isIll));
    const back = around(old.create, ({ volume }) => volume.metadata.name, isUp(live));
    const addBoth = (stage: Stage, part: keyof Around): void => {
      if (!replicaPods(statefulSet).includes(pod.name)) return;
      for (const step of forth[part]) builder.add(stage, step);
      for (const step of back[part]) builder.addRollback(stage, step, { since: 'stop' });
    };
    // The first pass may be hours old by this replica's turn, so repeat it to keep the replica's downtime short.
    if (own !== replicas[0] || replicas.length > COPIES_AT_ONCE)
      addPass(builder, own.filter(isByCopy), 'first', [statefulSet]);
    addBoth('stop', 'stop');
    builder.add('stop', { action: 'await-release', disks });
    builder.addRollback('stop', { action: 'await-release', disks }, { since: 'stop' });
    addFinalPass(builder, own, pod);
    addBoth('swap', 'beforeSwap');
    swapVolumes(builder, state, own);
    addBoth('swap', 'afterSwap');
    addBoth('start', 'start');
  });
}

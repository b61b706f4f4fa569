import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { ref, targetOf, type Ref } from '../../kube/objects/kinds.ts';
import { isUp, PARKING_GATE } from '../../kube/objects/pods.ts';
import type { Disk } from '../../kube/objects/release.ts';
import type { ClaimTemplate, Pod, StatefulSet } from '../../kube/objects/types.ts';
import { replicaPods } from '../../kube/objects/volumes.ts';
import type { Stage } from '../../engine/plan/plan.ts';
import { manifestKey, PlanBuilder } from '../../planning/builder.ts';
import { prepareRecreation } from '../../planning/claim-templates.ts';
import { groupBy } from '../../lib/lists.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import type { Step, StepOf } from '../../steps/index.ts';
import type { ClaimMove } from './claim-move.ts';
import type { Replica } from './replicas.ts';
import { addPass, swapVolumes } from './steps.ts';

type Create = StepOf<'create'>;
type Awaiting = StepOf<'await-replica'>;

/** What the steps around one replica's outage need to know. */
export interface Outage extends Omit<Awaiting, 'action'> {
  disks: Disk[];
  /** Creates the StatefulSet again. */
  creation: Create;
}

type Around = 'evict' | 'orphan' | 'release' | 'block' | 'unblock' | 'create' | 'awaitReplica';

/** The variant under which the plan stores the manifest of a replica's placeholder pod. */
const PLACEHOLDER = 'placeholder';

/**
 * The steps that take one replica down and bring it back.
 * The StatefulSet is deleted for the swap, leaving its pods running. A claim cannot be deleted while a pod names it,
 * and once pod and claim are both gone the StatefulSet would create an empty claim.
 * In case someone recreates the StatefulSet meanwhile, a placeholder pod that never runs occupies the replica's name.
 */
export function stepsAround({ disks, creation, ...awaited }: Outage): Record<Around, Step> {
  const { workload, pod } = awaited;
  const remark = 'but not its pods or claims';
  const placeholder = manifestKey(pod, PLACEHOLDER);
  return {
    evict: { action: 'evict', workload, pod, disks },
    orphan: { action: 'delete', object: workload, made: creation.manifest, orphan: true, wait: true, remark },
    release: { action: 'release-pod', pod, without: workload },
    block: {
      action: 'create',
      object: pod,
      manifest: placeholder,
      replaces: true,
      remark: 'as a placeholder that never runs',
    },
    unblock: { action: 'delete', object: pod, made: placeholder, wait: true, remark: '(the placeholder)' },
    create: creation,
    awaitReplica: { action: 'await-replica', ...awaited },
  };
}

/**
 * The placeholder has no labels, so no Service or StatefulSet selects it. It takes its image and security settings
 * from the copy pod, so admission accepts it wherever it accepts that pod.
 */
function placeholderPod({ name, namespace }: Ref<'Pod'>, { apiVersion, kind, spec }: Pod): Pod {
  const containers = spec.containers.map(({ image, resources, securityContext }) => ({
    name: PLACEHOLDER,
    image,
    resources,
    securityContext,
  }));
  const { serviceAccountName, securityContext } = spec;
  return {
    apiVersion,
    kind,
    metadata: { name, namespace },
    spec: {
      schedulingGates: [{ name: PARKING_GATE }],
      automountServiceAccountToken: false,
      serviceAccountName,
      securityContext,
      containers,
    },
  };
}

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
  builder.inPhases(replicas, (own) => {
    const pod = ref('Pod', podOfReplica(own[0]!.replica), state.namespace);
    builder.manifest(placeholderPod(pod, own[0]!.passes.final.pod), { variant: PLACEHOLDER });
    const disks = own.map(({ disk }) => disk);
    const around = (creation: Create, volumeOf: (move: ClaimMove) => string, awaitReady: boolean) => {
      const claims = Object.fromEntries(own.map((move) => [move.claim.metadata.name, volumeOf(move)]));
      const [workload, count] = [targetOf<'StatefulSet'>(statefulSet), statefulSet.spec.replicas ?? 1];
      return stepsAround({ workload, replicas: count, pod, disks, claims, creation, awaitReady });
    };
    const forth = around(fresh.create, ({ newVolume }) => newVolume, true);
    const back = around(
      old.create,
      ({ volume }) => volume.metadata.name,
      isUp(named(state, 'Pod', pod.name)),
    );
    const addBoth = (stage: Stage, name: Around): void => {
      if (!replicaPods(statefulSet).includes(pod.name)) return;
      builder.add(stage, forth[name]);
      builder.addRollback(stage, back[name], { since: 'stop' });
    };
    // The first pass may be hours old by this replica's turn, so repeat it to keep the replica's downtime short.
    if (own !== replicas[0] || replicas.length > COPIES_AT_ONCE)
      addPass(builder, own, 'first', [statefulSet]);
    addBoth('stop', 'evict');
    builder.add('stop', { action: 'await-release', disks });
    builder.addRollback('stop', { action: 'await-release', disks }, { since: 'stop' });
    addPass(builder, own, 'final');
    addBoth('swap', 'orphan');
    addBoth('swap', 'release');
    addBoth('swap', 'block');
    swapVolumes(builder, state, own);
    addBoth('swap', 'unblock');
    addBoth('swap', 'create');
    addBoth('start', 'awaitReplica');
  });
}

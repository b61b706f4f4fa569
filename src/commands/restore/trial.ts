import { nameTaken } from '../../planning/checks/existence.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { suffixed } from '../../kube/objects/names.ts';
import type { Claim, Container, Pod, PodSpec } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import type { PlanBuilder } from '../../planning/builder.ts';
import { identityOf } from '../../planning/copy-pods/copy-identity.ts';
import { helperPod, type Where } from '../../planning/copy-pods/copy-pod.ts';
import { copyResources } from '../../planning/copy-pods/copy-resources.ts';
import { groupBy } from '../../lib/lists.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { onNode, type NodeTerm } from '../../steps/copying/pod-manifest.ts';
import { COPY_CONTAINER, DEFAULT_COPY_IMAGE } from '../../steps/copying/protocol.ts';
import type { Group } from './placement.ts';
import type { RestoreRequest } from './request.ts';
import type { Restoration } from './restoration.ts';

const NOBODY = 65534;

/** Node selector terms are ORed, so requiring two selectors means ORing every pair of their terms. */
function both(first: NodeTerm[], second: NodeTerm[]): NodeTerm[] {
  const joined = <T>(a?: T[], b?: T[]): T[] | undefined => (a && b ? [...a, ...b] : (a ?? b));
  return first.flatMap((a) =>
    second.map((b) => ({
      matchExpressions: joined(a.matchExpressions, b.matchExpressions),
      matchFields: joined(a.matchFields, b.matchFields),
    })),
  );
}

/** Where the application's pod could run with its other volumes. The scheduler adds the new volumes' node affinity. */
function whereOf(state: ClusterState, { beside }: Group, like?: PodSpec, asked?: string): Where {
  const selectors = [
    like?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    like?.nodeName ? [onNode(like.nodeName)] : undefined,
    ...beside.map(({ spec }) => spec.nodeAffinity?.required?.nodeSelectorTerms),
  ].filter((terms) => terms !== undefined);
  const required = selectors.length > 0 && { nodeSelectorTerms: selectors.reduce(both) };
  const ofAskedNode = named(state, 'Node', asked)?.spec.taints?.map(({ key }) => ({
    key,
    operator: 'Exists',
  }));
  return {
    nodeSelector: like?.nodeSelector,
    tolerations: like ? like.tolerations : ofAskedNode,
    ...(required && {
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } },
    }),
  };
}

/**
 * The container mounts each volume read-only, but the volume is attached writable where its access modes allow. A
 * snapshot taken while in use has a file system journal that must be replayed on mount.
 */
function mountsOf(claims: Claim[]) {
  const mounts = claims.map(({ metadata, spec }, index) => ({
    name: `restored-${index}`,
    isBlock: spec.volumeMode === 'Block',
    claimName: metadata.name,
    readOnly: spec.accessModes?.every((mode) => mode === 'ReadOnlyMany'),
  }));
  return {
    volumes: mounts.map(({ name, claimName, readOnly }) => ({
      name,
      persistentVolumeClaim: { claimName, readOnly },
    })),
    volumeMounts: mounts.flatMap(({ name, isBlock }) =>
      isBlock ? [] : { name, mountPath: `/${name}`, readOnly: true },
    ),
    volumeDevices: mounts.flatMap(({ name, isBlock }) => (isBlock ? { name, devicePath: `/${name}` } : [])),
  };
}

/**
 * The pod that tries to mount the restored volumes. It uses the application's image, which the nodes already have and
 * admission accepts, but not the application's command or environment.
 */
function trialPod(
  state: ClusterState,
  group: Group,
  [first, ...others]: [Restoration, ...Restoration[]],
  { image, node }: RestoreRequest,
  resources: Container['resources'],
): Pod {
  const like = group.workloads[0] && podSpecOf(group.workloads[0]);
  const owner = identityOf(state, first.successor, like, podsNaming(state, first.successor)[0], true);
  const { volumes, ...mounts } = mountsOf([first, ...others].map(({ temporary }) => temporary));
  return helperPod(
    {
      name: suffixed(first.successor.metadata.name, 'trial'),
      namespace: state.namespace,
      like,
      where: whereOf(state, group, like, node),
      // No fsGroup: the kubelet would change the owners of the files.
      identity: { ...owner, pod: { ...owner.pod, fsGroup: undefined } },
    },
    {
      name: COPY_CONTAINER,
      image: image ?? like?.containers[0]?.image ?? DEFAULT_COPY_IMAGE,
      command: ['true'],
      resources,
      securityContext: { ...owner.container, runAsUser: owner.container.runAsUser || NOBODY },
      ...mounts,
    },
    volumes,
  );
}

/** For each pod of the application, a pod that mounts its restored volumes while the application still runs. */
export function addTrials(
  builder: PlanBuilder,
  state: ClusterState,
  restorations: Restoration[],
  request: RestoreRequest,
): void {
  const groups = groupBy(restorations, ({ group }) => [group]);
  const resources = copyResources(state, Math.min(groups.size, COPIES_AT_ONCE));
  for (const [group, own] of groups) {
    const pod = trialPod(state, group, own, request, resources);
    const { key, remove } = builder.manifest(pod);
    const remark = own.map(({ temporary }) => kindName(temporary)).join(' and ');
    builder.findings.push(...nameTaken(state, pod, 'If an earlier restore left it, delete it.'));
    builder.add('prepare', { action: 'try-mount', pod: refOf(pod), manifest: key, remark });
    // Even a finished pod blocks the deletion of the claims that it names.
    builder.addRollback('prepare', { ...remove, wait: true });
  }
}

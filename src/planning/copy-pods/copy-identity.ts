import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { ref, refKey } from '../../kube/objects/kinds.ts';
import { volumesNaming } from '../../kube/objects/pods.ts';
import { enforcesSelinux, isAutopilot } from '../../kube/objects/platforms.ts';
import { mayRunOn } from '../../kube/objects/scheduling.ts';
import type { Claim, Container, Pod, PodSpec } from '../../kube/objects/types.ts';

const OPENSHIFT_LEVEL = 'openshift.io/sa.scc.mcs';
const OPENSHIFT_USERS = 'openshift.io/sa.scc.uid-range';

/** What it takes to read any file and give it any owner. Pod Security's `baseline` allows all of them. */
const CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'MKNOD', 'SETFCAP'];

/** Who a copy pod runs as. */
export interface Identity {
  pod: NonNullable<PodSpec['securityContext']>;
  container: NonNullable<Container['securityContext']>;
  /** The files have an SELinux level that we cannot know, so the kubelet must label them for the copy. */
  relabels: boolean;
  /** Autopilot would start a node of its own for a pod that asks not to be evicted. */
  onAutopilot?: boolean;
}

/** The security context of the container that mounts the claim. A live pod also shows what admission has added. */
function contextOf(claim: Claim, template: PodSpec | undefined, pod: Pod | undefined) {
  const spec = pod?.spec ?? template;
  const names = spec ? volumesNaming(spec, claim).map(({ name }) => name) : [];
  const user =
    spec?.containers.find(({ volumeMounts }) => volumeMounts?.some(({ name }) => names.includes(name))) ??
    spec?.containers[0];
  const ofImage = pod?.status?.containerStatuses?.find(({ name }) => name === user?.name)?.user?.linux;
  return {
    runAsUser: ofImage?.uid,
    runAsGroup: ofImage?.gid,
    ...spec?.securityContext,
    ...user?.securityContext,
  };
}

/** The first id of the namespace's range, which OpenShift gives to a pod that names none. */
function firstOfRange(range: string | undefined): number | undefined {
  return Number(/^\d+/.exec(range ?? '')?.[0]) || undefined;
}

export function identityOf(
  state: ClusterState,
  claim: Claim,
  template: PodSpec | undefined,
  pod: Pod | undefined,
  asOwner = false,
  hasSelinux = false,
): Identity {
  const own = contextOf(claim, template, pod);
  const ofNamespace = state.whole?.get(refKey(ref('Namespace', state.namespace)))?.metadata.annotations;
  const level = own.seLinuxOptions?.level ?? ofNamespace?.[OPENSHIFT_LEVEL];
  const nodes = all(state, 'Node').filter((node) => mayRunOn(node, pod?.spec ?? template));
  const onAutopilot = all(state, 'Node').some(isAutopilot);
  const shared = {
    seccompProfile: { type: 'RuntimeDefault' },
    seLinuxOptions: level ? { ...own.seLinuxOptions, level } : own.seLinuxOptions,
  };
  const confined = { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true };
  const relabels =
    !level && own.seLinuxOptions?.type === undefined && (hasSelinux || nodes.some(enforcesSelinux));
  if (!asOwner) {
    // No fsGroup: the kubelet would change the owners of the files.
    const container = {
      ...confined,
      runAsUser: 0,
      runAsGroup: 0,
      capabilities: { drop: ['ALL'], add: CAPABILITIES },
    };
    return { pod: shared, container, relabels, onAutopilot };
  }
  const assigned = firstOfRange(ofNamespace?.[OPENSHIFT_USERS]);
  const { runAsUser = assigned, runAsGroup, fsGroup = assigned, supplementalGroups } = own;
  return {
    // Otherwise the kubelet would change every file's mode and ctime at each mount of the new volume.
    pod: { ...shared, fsGroup, supplementalGroups, fsGroupChangePolicy: 'OnRootMismatch' },
    container: { ...confined, runAsUser, runAsGroup, runAsNonRoot: true, capabilities: { drop: ['ALL'] } },
    relabels,
    onAutopilot,
  };
}

import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { suffixed } from '../kube/objects/names.ts';
import type { Claim, PodSpec, Container, Pod } from '../kube/objects/types.ts';
import { COPY_CONTAINER, DEFAULT_COPY_IMAGE } from '../steps/copying/protocol.ts';
import { podsNaming } from './checks/users.ts';
import { type Where, helperPod } from './copy-pods/copy-pod.ts';
import { identityOf } from './copy-pods/copy-identity.ts';

const NOBODY = 65534;

interface Trial {
  /** The claim that the application mounts. The pod is named after it, and runs as its user. */
  claim: Claim;
  /** The claims of the restored volumes. */
  mounts: Claim[];
  /** The application's pod. */
  like?: PodSpec;
  where: Where;
  image?: string;
  resources: Container['resources'];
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
 * The pod that tries to mount restored volumes. It uses the application's image, which the nodes already have and
 * admission accepts, but not the application's command or environment.
 */
export function trialPod(
  state: ClusterState,
  { claim, like, where, image, resources, ...trial }: Trial,
): Pod {
  const owner = identityOf(state, claim, like, podsNaming(state, claim)[0], true);
  const { volumes, ...mounts } = mountsOf(trial.mounts);
  return helperPod(
    {
      name: suffixed(claim.metadata.name, 'trial'),
      namespace: state.namespace,
      like,
      where,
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

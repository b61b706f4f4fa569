// The twin of a volume, and the pods that prove that it leads to the same disk.
import {
  diskOf,
  type ClusterState,
  usersOf,
  isAttachable,
  unstageSecondsOf,
} from '../../kube/objects/cluster-state.ts';
import { refOf, ref } from '../../kube/objects/kinds.ts';
import { suffixed } from '../../kube/objects/names.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, PodSpec, Pod } from '../../kube/objects/types.ts';
import { requestOf, capacityOf } from '../../kube/objects/volumes.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import { identityOf } from '../../planning/copy-pods/copy-identity.ts';
import { type Where, helperPod } from '../../planning/copy-pods/copy-pod.ts';
import { copyResources } from '../../planning/copy-pods/copy-resources.ts';
import { temporaryName } from '../../planning/new-volume.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { onNode } from '../../steps/copying/pod-manifest.ts';
import { COPY_CONTAINER, DEFAULT_COPY_IMAGE } from '../../steps/copying/protocol.ts';
import type { StepOf, Step } from '../../steps/index.ts';
import { twinOf, descriptionOf } from '../../storage/description.ts';
import { claimFor } from '../../storage/manifests/claims.ts';
import { takesMark, nodeOfFolder } from './provable.ts';
import { type ModifyRequest, givesAddress } from './request.ts';
import type { Redescription } from './scope.ts';

const DISK = '/disk';

type TwinRefs = Pick<StepOf<'remove-twin'>, 'volume' | 'twin' | 'claim'>;

export interface PlannedTwin {
  refs: TwinRefs;
  /** The manifest of the twin's claim. */
  claim: Claim;
  create: Step;
  remove: Step;
}

/** Stores a twin with the new description; or with `back`, one with the present description, for a rollback. */
export function planTwin(
  builder: PlanBuilder,
  { claim, volume, described }: Redescription,
  remark: string,
  back?: true,
): PlannedTwin {
  const { name, namespace, uid } = claim.metadata;
  const nameFor = (stem: string): string =>
    temporaryName(stem, back ? 'old' : 'new', `${uid} ${volume.metadata.uid}`);
  const twin = twinOf(
    volume,
    descriptionOf(back ? volume : described),
    nameFor(volume.metadata.name),
    nameFor(name),
  );
  const size = quantity(requestOf(claim)) < quantity(capacityOf(volume)) ? requestOf(claim) : undefined;
  const temporary = claimFor(twin, { name: nameFor(name), namespace, marks: {}, size });
  const manifests = { volume: builder.manifest(twin).key, claim: builder.manifest(temporary).key };
  const refs = {
    volume: volume.metadata.name,
    twin: twin.metadata.name,
    claim: refOf<'PersistentVolumeClaim'>(temporary),
  };
  return {
    refs,
    claim: temporary,
    create: { action: 'create-twin', ...refs, manifests, remark, back },
    remove: { action: 'remove-twin', ...refs, made: manifests.claim },
  };
}

function requiring(node: string) {
  return { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onNode(node)] } };
}

/** With --node, the application's own placement may fit only one of the two nodes. The volume then chooses alone. */
function placeLike(like: PodSpec | undefined, { node }: ModifyRequest, pinned?: string): Where {
  if (pinned) return { tolerations: like?.tolerations, affinity: { nodeAffinity: requiring(pinned) } };
  if (!like || node) return { tolerations: like?.tolerations };
  const { nodeSelector, tolerations, nodeName, affinity } = like;
  const nodeAffinity = nodeName ? requiring(nodeName) : affinity?.nodeAffinity;
  return { nodeSelector, tolerations, affinity: nodeAffinity && { nodeAffinity } };
}

interface Mounting {
  claim?: string;
  readOnly?: boolean;
  args?: string[];
  /** The node that the pod must run on. */
  pinned?: string;
}

function proofPod(
  state: ClusterState,
  own: Claim,
  request: ModifyRequest,
  { claim, readOnly, args, pinned }: Mounting,
): Pod {
  const [workload] = usersOf(state, [own]);
  const like = workload && podSpecOf(workload);
  const identity = identityOf(state, own, like, podsNaming(state, own)[0], request.asOwner);
  return helperPod(
    {
      name: suffixed(own.metadata.name, 'proof'),
      namespace: state.namespace,
      like,
      where: placeLike(like, request, pinned),
      identity,
    },
    {
      name: COPY_CONTAINER,
      image: request.image ?? DEFAULT_COPY_IMAGE,
      args,
      env: [{ name: 'DISK', value: DISK }],
      resources: copyResources(state, COPIES_AT_ONCE),
      securityContext: identity.container,
      volumeMounts: claim ? [{ name: 'disk', mountPath: DISK, readOnly }] : [],
    },
    claim ? [{ name: 'disk', persistentVolumeClaim: { claimName: claim } }] : [],
  );
}

export interface PlannedProof {
  trial: Step;
  prove: Step;
  clear: Step;
}

export function planProof(
  builder: PlanBuilder,
  state: ClusterState,
  { claim, volume, described }: Redescription,
  { refs }: PlannedTwin,
  { request, back }: { request: ModifyRequest; back?: true },
): PlannedProof {
  // A stale copy at the old address has the file too, so a rollback goes by a mark wherever one can be left.
  const expectFile = back && takesMark(volume) ? undefined : request.expectFile;
  const store = (purpose: string, mounting: Mounting): string =>
    builder.manifest(proofPod(state, claim, request, mounting), {
      variant: back ? `${purpose}-back` : purpose,
    }).key;
  const attachable = isAttachable(state, described);
  const isAddressed = givesAddress(request) || undefined;
  // A share takes a second mount while the application runs, so a dead address is found before any downtime.
  const isTried = isAddressed && !attachable && (described.spec.nfs ?? described.spec.csi) !== undefined;
  // Every node has such a path, so on another node a pod would mark an empty folder, and the next would find that mark.
  const oldNode = nodeOfFolder(state, claim, volume);
  const newNode = request.node ? undefined : oldNode;
  const mark = expectFile
    ? undefined
    : store('mark', { claim: claim.metadata.name, pinned: back ? newNode : oldNode });
  const find = store('find', {
    claim: refs.claim.name,
    pinned: back ? oldNode : newNode,
    ...(expectFile && { readOnly: true, args: [expectFile.path, expectFile.text] }),
  });
  const trial = store('try', isTried ? { claim: refs.claim.name, readOnly: true } : {});
  const common = {
    volume: refs.volume,
    pod: ref('Pod', suffixed(claim.metadata.name, 'proof'), state.namespace),
    back,
    isAddressed,
  };
  // The twin has no id here: a node that reports that id in use may mean the application's own mount.
  const disks = {
    disk: diskOf(state, volume, [claim.metadata.name]),
    twinDisk: {
      volume: refs.twin,
      claims: [refs.claim.name],
      attachable,
      unstageSeconds: unstageSecondsOf(state, described),
    },
  };
  return {
    trial: { action: 'try-proof', ...common, manifest: trial, mounts: isTried ? refs.twin : undefined },
    prove: {
      action: 'prove-disk',
      ...common,
      ...disks,
      manifests: { ...(mark && { mark }), find },
      expects: expectFile?.path,
    },
    clear: { action: 'clear-proof', ...common, ...disks, mark },
  };
}

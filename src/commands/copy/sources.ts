import { journalCommand } from '../../engine/plan/advice.ts';
import { type ClusterState, all, named, claimsOfTarget, volumeOf } from '../../kube/objects/cluster-state.ts';
import { refKey, kindName, apiGroup, KINDS } from '../../kube/objects/kinds.ts';
import type { Claim, Volume, Pod, Node, PodSpec, StorageClass } from '../../kube/objects/types.ts';
import { policyOf, classOfClaim, SELECTED_NODE, capacityOf, isShared } from '../../kube/objects/volumes.ts';
import { claimNamed, podSpecOf } from '../../kube/objects/workloads.ts';
import { error, type Finding, hasErrors } from '../../lib/findings.ts';
import { mentioning } from '../../lib/shell.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { claimFits, isNoPartialCopy } from '../../planning/checks/binding.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { withinLimitRange } from '../../planning/checks/quota.ts';
import { volumeInSource } from '../../planning/checks/sources.ts';
import { identityOf, type Identity } from '../../planning/copy-pods/copy-identity.ts';
import { temporaryName } from '../../planning/new-volume.ts';
import { obstaclesToCopy } from '../../planning/placement/checks.ts';
import { sourceNodes } from '../../planning/placement/copy-pods.ts';
import { type Replica, type Moving, podsHolding, replicasOf } from '../../planning/placement/replicas.ts';
import { bindsLate, topologyOf } from '../../planning/topology.ts';
import { needsSteadyName } from '../../storage/class-templates.ts';
import { openLoanOn } from '../../storage/loan.ts';
import { claimFor, asTemporary } from '../../storage/manifests/claims.ts';
import { retirementOf } from '../../storage/retirement.ts';
import { splitJournal, stampsOn } from '../../storage/stamp.ts';
import type { CopyRequest } from './request.ts';

/** One volume that is copied, and how a pod gets at it. */
export interface Reading {
  /** What the user would call it, such as `pvc/data`. */
  label: string;
  /** For a Released volume, the manifest of the claim that it gets for the copy. */
  claim: Claim;
  volume: Volume;
  replica: Replica;
  /** With `--from-snapshot`: the manifest of the claim that is read in its place. */
  restored?: Claim;
  /** The pods that have the claim that is read. */
  pods: Pod[];
  /** The nodes that can mount that claim, best first. */
  nodes: Node[];
  followsApplication: boolean;
  /** Why no pod of ours can read it beside those pods. */
  hindrance?: string;
  like?: PodSpec;
  identity: Identity;
}

/** The name of a temporary claim. It differs from one operation to the next, since each adds a journal. */
export function nameOfTemporary(
  state: ClusterState,
  { target }: CopyRequest,
  { name, stem, storageClass }: { name: string; stem: 'new' | 'old' | 'try'; storageClass?: StorageClass },
): string {
  const kinds = ['ConfigMap', 'PersistentVolumeClaim', 'PersistentVolume'] as const;
  const objects = needsSteadyName(storageClass) ? [] : kinds.flatMap((kind) => all(state, kind));
  const versions = objects.map(({ metadata }) => `${metadata.uid}:${metadata.resourceVersion}`);
  return temporaryName(name, stem, [refKey(target), ...versions].join());
}

function isReadable(state: ClusterState, volume: Volume): Finding[] {
  const object = kindName(volume);
  const { claimRef } = volume.spec;
  const phase = volume.status?.phase;
  const loan = openLoanOn(volume);
  const reader = stampsOn(volume).find(({ id }) => id === loan?.operation);
  if (phase === 'Bound' && reader) {
    const fix = [
      'Let it end, or roll it back. To see how it stands:',
      journalCommand('status', splitJournal(reader.journal)),
    ];
    return [error('not-released', object, 'Another copy has it.', fix)];
  }
  if (phase === 'Bound') {
    const fix = mentioning`Name its claim instead: ${`pvc/${claimRef?.name}`} -n ${claimRef?.namespace ?? ''}.`;
    return [error('not-released', object, 'It is Bound.', fix)];
  }
  if (volume.metadata.deletionTimestamp ?? retirementOf(volume)?.deleting)
    return [error('not-released', object, 'It is being deleted, so its disk may be gone.')];
  if (phase !== 'Released' || !claimRef?.uid)
    return [
      error(
        'not-released',
        object,
        `It is ${phase ?? 'Pending'}, not Released.`,
        'Give it a claim with rebind, and copy that.',
      ),
    ];
  if (policyOf(volume) !== 'Retain')
    return [
      error(
        'not-released',
        object,
        `Its reclaim policy is ${policyOf(volume)}, so its disk may be destroyed at any moment.`,
        'Retain it first.',
      ),
    ];
  return volumeInSource(state, volume, 'Take claimRef out of its source first.');
}

function ofReleased(builder: PlanBuilder, state: ClusterState, request: CopyRequest): Moving[] {
  const volume = named(state, 'PersistentVolume', request.target.name);
  const obstacles = volume ? isReadable(state, volume) : [];
  builder.findings.push(...obstacles);
  if (!volume || hasErrors(obstacles)) return [];
  const name = nameOfTemporary(state, request, { name: volume.spec.claimRef?.name ?? '', stem: 'old' });
  const claim = claimFor(volume, { name, namespace: state.namespace, marks: {} });
  builder.findings.push(...claimFits(state, claim, []), ...withinLimitRange(state, claim));
  return [{ claim, volume, className: classOfClaim(claim) ?? '' }];
}

function ofClaims(builder: PlanBuilder, state: ClusterState, { target }: CopyRequest): Moving[] {
  const claims = claimsOfTarget(state, target);
  if (claims.length === 0)
    builder.findings.push(
      error('no-claims', kindName(target), 'It has no claims, so there is nothing to copy.'),
    );
  return claims.flatMap((claim) => {
    const volume = volumeOf(state, claim);
    builder.findings.push(...claimSettled(state, claim).filter(({ id }) => id !== 'resize-in-progress'));
    return volume ? { claim, volume, className: classOfClaim(claim) ?? '' } : [];
  });
}

/** The claim for the snapshot is made where its source can be mounted. */
function restoredClaim(
  state: ClusterState,
  request: CopyRequest,
  { claim, volume, className }: Moving,
  node?: Node,
): Claim {
  const storageClass = named(state, 'StorageClass', className);
  const name = nameOfTemporary(state, request, { name: claim.metadata.name, stem: 'try', storageClass });
  const isPlaced = node && (bindsLate(storageClass) || topologyOf(state, className, false)(node) !== '');
  const manifest = {
    ...claimNamed(name),
    metadata: {
      name,
      namespace: state.namespace,
      ...(isPlaced && { annotations: { [SELECTED_NODE]: node.metadata.name } }),
    },
    spec: {
      accessModes: claim.spec.accessModes,
      storageClassName: className,
      resources: { requests: { storage: capacityOf(volume) } },
      dataSource: { apiGroup: apiGroup(KINDS.VolumeSnapshot.apiVersion), kind: 'VolumeSnapshot', name },
    },
  };
  return asTemporary(manifest, name, claim, storageClass);
}

function readingOf(state: ClusterState, request: CopyRequest, one: Moving, replica: Replica): Reading {
  const { claim, volume, className } = one;
  const holders = podsHolding(state, claim);
  const like = replica.workload && podSpecOf(replica.workload);
  const identity = identityOf(state, claim, like, holders[0], request.asOwner, request.relabel);
  const nodes = sourceNodes(state, one);
  const restored = request.fromSnapshot ? restoredClaim(state, request, one, nodes[0]) : undefined;
  const topology = topologyOf(state, className, false);
  const pods = restored ? [] : holders;
  const hindrance = identity.relabels
    ? 'Its pod has an SELinux level that no other pod can share'
    : claim.spec.accessModes?.includes('ReadWriteOncePod')
      ? 'It is ReadWriteOncePod'
      : undefined;
  return {
    claim,
    volume,
    replica,
    restored,
    pods,
    like,
    identity,
    label: kindName(request.target.kind === 'PersistentVolume' ? volume : claim),
    nodes: restored ? nodes.filter((node) => topology(node) === topology(nodes[0]!)) : nodes,
    followsApplication: pods.length > 0 && !isShared(claim),
    hindrance: pods.length > 0 ? hindrance : undefined,
  };
}

/** The volumes of the source. One that cannot be read gets a finding. */
export function readingsOf(builder: PlanBuilder, state: ClusterState, request: CopyRequest): Reading[] {
  const missing = notFound(state, request.target);
  builder.findings.push(...missing);
  if (missing.length > 0) return [];
  const found = (request.target.kind === 'PersistentVolume' ? ofReleased : ofClaims)(builder, state, request);
  return replicasOf(state, found).flatMap((replica) =>
    replica.moving.map((one) => {
      builder.findings.push(
        ...isNoPartialCopy(one.volume),
        ...obstaclesToCopy(state, one, { nodes: [], isFixed: false }, {}),
      );
      return readingOf(state, request, one, replica);
    }),
  );
}

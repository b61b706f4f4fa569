import { type ClusterState, diskOf } from '../../kube/objects/cluster-state.ts';
import { targetOf, refOf, ref, refKey } from '../../kube/objects/kinds.ts';
import { suffixed } from '../../kube/objects/names.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Workload, KubeObject, Claim } from '../../kube/objects/types.ts';
import { sizeOfClaim, requestOf, capacityOf, classOfClaim } from '../../kube/objects/volumes.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { copyPod, type CopyPodOptions, type Where } from '../../planning/copy-pods/copy-pod.ts';
import { copyResources } from '../../planning/copy-pods/copy-resources.ts';
import { temporaryName } from '../../planning/new-volume.ts';
import { nearOneOf, onOneOf } from '../../planning/placement/copy-pods.ts';
import { snapshotClassOf, scratchOf } from '../../planning/snapshot-method.ts';
import { snapshotManifest } from '../../planning/snapshots.ts';
import { trialPod } from '../../planning/trial-pod.ts';
import type { Destination } from '../../steps/copy-to/destination.ts';
import type { Source } from '../../steps/copy-to/source.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { DEFAULT_COPY_IMAGE } from '../../steps/copying/protocol.ts';
import type { Step } from '../../steps/index.ts';
import { hasFirstPass } from './checks.ts';
import type { Filling } from './filling.ts';
import { type CopyRequest, isFar, placeOf } from './request.ts';
import type { Reading } from './sources.ts';

/** The namespaces as read. `there` is `state` itself unless the copy goes to another. */
export interface Setting {
  builder: PlanBuilder;
  request: CopyRequest;
  state: ClusterState;
  there: ClusterState;
  /** How many claims are copied. */
  count: number;
}

function podOptions({ request, count }: Setting, state: ClusterState) {
  const { image = DEFAULT_COPY_IMAGE } = request;
  const resources = copyResources(
    state,
    Math.min(count, COPIES_AT_ONCE) * (isFar(request) ? 1 : 2),
    request.resources,
  );
  return { namespace: state.namespace, image, resources };
}

function whereToRead(state: ClusterState, { claim, nodes, like }: Reading): Where {
  return nearOneOf(state, nodes, classOfClaim(claim) ?? '', like);
}

/** Stores the pod that reads the source, unless the destination's own pod does that. */
export function sourceOf(
  setting: Setting,
  reading: Reading,
  isDirect: boolean,
  stopped?: Workload[],
): Source {
  const { builder, state } = setting;
  const { label, volume, restored, pods, like, identity } = reading;
  const claim = restored ?? reading.claim;
  const from = claim.metadata.name;
  const name = claim.metadata.uid ? suffixed(from, 'read') : from;
  const pod = copyPod({
    ...podOptions(setting, state),
    name,
    pass: 'send',
    from,
    like,
    identity,
    where: whereToRead(state, reading),
  });
  return {
    label,
    claim: targetOf(claim),
    disk: restored ? undefined : diskOf(state, volume, [from], { mustBeIdle: true }),
    sender: isDirect
      ? undefined
      : { pod: refOf(pod), manifest: builder.manifest(pod, { variant: 'send' }).key },
    isInUse: pods.length > 0 || undefined,
    followsApplication: reading.followsApplication || undefined,
    stopped: stopped?.map((one) => targetOf<'Deployment' | 'StatefulSet'>(one)),
  };
}

/** Stores the claims and the pods of one destination. */
export function storeDestination(setting: Setting, filling: Filling): Destination {
  const { builder, request, there } = setting;
  const { reading, existing, temporary, final, nodes, like, identity } = filling;
  const { name } = temporary.metadata;
  const size = quantity(existing ? sizeOfClaim(existing) : requestOf(final));
  const common = {
    ...podOptions(setting, there),
    name,
    like,
    identity,
    where: filling.isDirect
      ? onOneOf(nodes, like)
      : nearOneOf(there, nodes, filling.className, like ?? reading?.like),
    discard: request.discardMetadata,
    roomBytes: reading && size < quantity(capacityOf(reading.volume)) ? size : undefined,
  };
  // The variants keep these keys apart from those of the source's namespace, which may have the same names.
  const store = (object: KubeObject, variant: string): string =>
    builder.manifest(object, { variant: `to-${variant}` }).key;
  const podOf = (pass: CopyPodOptions['pass'], from?: string): string =>
    store(copyPod({ ...common, pass, from, to: name }), pass);
  // With an fsGroup, the kubelet would change the files of a claim that turns out to hold some.
  const onlyLooking = { ...identity, pod: { ...identity.pod, fsGroup: undefined } };
  const from = filling.isDirect ? (reading?.restored ?? reading?.claim)?.metadata.name : undefined;
  return {
    claim: existing ? targetOf(existing) : refOf(final),
    temporary: refOf(temporary),
    pod: ref('Pod', name, there.namespace),
    place: placeOf(request),
    context: request.toContext,
    // It is the same for the next copy of this source, which so replaces one that a killed run has left.
    permit: isFar(request)
      ? temporaryName(filling.name, 'new', `${refKey(request.target)} ${reading?.volume.metadata.uid}`)
      : undefined,
    restoresPolicy: existing !== undefined || request.restoreReclaimPolicy,
    manifests: {
      claim: store(final, 'claim'),
      temporary: store(temporary, 'claim'),
      trial: podOf('trial'),
      first: reading && hasFirstPass(reading, request) ? podOf('first', from) : undefined,
      copy: podOf(reading ? lastPassOf(request) : 'receive', from),
      look:
        existing &&
        store(copyPod({ ...common, identity: onlyLooking, pass: 'look', to: filling.name }), 'look'),
      empty: existing && podOf('empty'),
    },
  };
}

/** A volume that was restored from a snapshot does not change, even with `--live`. */
export function lastPassOf({ live, fromSnapshot }: CopyRequest): 'live' | 'final' {
  return live && !fromSnapshot ? 'live' : 'final';
}

/** Adds the steps that put a Released volume or a snapshot within a pod's reach, and those that clear up after them. */
export function prepareReadings(setting: Setting, readings: Reading[]): void {
  const { builder } = setting;
  for (const reading of readings) {
    const { claim, volume, restored } = reading;
    if (restored) restoreForCopy(setting, reading, restored);
    if (claim.metadata.uid) continue;
    const fields = { volume: volume.metadata.name, claim: refOf<'PersistentVolumeClaim'>(claim) };
    const { key } = builder.manifest(claim);
    builder.add('prepare', {
      action: 'borrow-volume',
      ...fields,
      manifest: key,
      claimUid: volume.spec.claimRef?.uid ?? '',
    });
    builder.add('cleanup', { action: 'return-volume', ...fields, made: key });
    builder.addRollback('cleanup', { action: 'return-volume', ...fields, made: key });
  }
}

function restoreForCopy(setting: Setting, reading: Reading, restored: Claim): void {
  const { builder, state, request, count } = setting;
  const { claim, volume, like } = reading;
  const { name } = restored.metadata;
  const original = volume.metadata.name;
  const className = snapshotClassOf(state, volume, request.snapshotClass)?.metadata.name ?? '';
  const { resources } = podOptions(setting, state);
  // This pod mounts it writable, so that the file system's journal is replayed before it is read.
  const pod = trialPod(state, {
    claim,
    mounts: [restored],
    like,
    where: whereToRead(state, reading),
    image: request.image,
    resources,
  });
  const trial = {
    pod: refOf<'Pod'>(pod),
    from: targetOf<'PersistentVolumeClaim'>(claim),
    to: refOf<'PersistentVolumeClaim'>(restored),
    manifest: builder.manifest(pod).key,
    snapshotManifest: builder.manifest(snapshotManifest(name, reading, className, count)).key,
    claimManifest: builder.manifest(restored).key,
  };
  const removals: Step[] = [
    scratchOf(trial, original),
    {
      action: 'delete-snapshots',
      of: refOf(claim),
      original,
      made: [trial.snapshotManifest],
      tried: name,
      volume: original,
    },
  ];
  builder.add('prepare', { action: 'try-snapshot', ...trial, isOnly: true });
  for (const step of removals) builder.add('cleanup', step);
  for (const step of removals.toReversed()) builder.addRollback('cleanup', step);
}

import { isRediscovered } from '../../modify/ways.ts';
import { all, ALL_NAMESPACES } from '../../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { claimsOf, isReady, workloadOf } from '../../../kube/objects/pods.ts';
import { mayRunOn, zoneOf } from '../../../kube/objects/scheduling.ts';
import { matchesNodeAffinity } from '../../../kube/objects/selectors.ts';
import type { Attachment, Node, Volume } from '../../../kube/objects/types.ts';
import { podSpecOf } from '../../../kube/objects/workloads.ts';
import { formatDuration } from '../../../lib/duration.ts';
import { error, warning, type Finding } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { shell, isCommand } from '../../../lib/shell.ts';
import { volumeHasUsableNode } from '../../../planning/checks/claims.ts';
import {
  byName,
  eachClaim,
  inNamespace,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
} from '../../../workflow/inventory/inventory.ts';
import { alsoBySnapshot } from './classes.ts';

const NEAR_LIMIT = 0.8;
/** Longer than a healthy attach or detach takes, and shorter than the six minutes after which one is forced. */
const STUCK_MS = 3 * 60_000;

function nearLimit({ objects, namespace }: Inventory): Finding[] {
  const attached = groupBy(objects.VolumeAttachment ?? [], ({ spec }) => [
    `${spec.nodeName} ${spec.attacher}`,
  ]);
  const ours = new Set(objects.Pod?.map(({ spec }) => spec.nodeName));
  return (objects.CSINode ?? [])
    .filter(({ metadata }) => namespace === ALL_NAMESPACES || ours.has(metadata.name))
    .flatMap(({ metadata: { name: node }, spec }) =>
      (spec.drivers ?? []).flatMap(({ name, allocatable }) => {
        const used = attached.get(`${node} ${name}`)?.length ?? 0;
        const limit = allocatable?.count;
        if (!limit || used < limit * NEAR_LIMIT) return [];
        const message = `It has ${used} of the ${limit} volumes that ${name} can attach. At the limit, a pod tied to this node or its zone may hang.`;
        const fix = [
          'See which pods could go elsewhere:',
          shell`kubectl get pods -A --field-selector ${`spec.nodeName=${node}`}`,
        ];
        return warning('attach-limit', `node/${node}`, message, fix);
      }),
    );
}

function stuck(attachment: Attachment, node: Node | undefined, now: number): Finding[] {
  const { metadata, spec, status } = attachment;
  const isDetaching = metadata.deletionTimestamp !== undefined;
  if (status?.attached && !isDetaching) return [];
  const failure = (isDetaching ? status?.detachError : status?.attachError)?.message;
  const waited = now - Date.parse(metadata.deletionTimestamp ?? metadata.creationTimestamp ?? '');
  if (!failure && !(waited >= STUCK_MS)) return [];
  const where = `${isDetaching ? 'detaching from' : 'attaching to'} node/${spec.nodeName}${node && !isReady(node) ? ', which is not Ready,' : ''}`;
  const message = `It has been ${where} for ${formatDuration(waited)}${failure ? `: ${failure}` : '.'}`;
  const object = `pv/${spec.source.persistentVolumeName}`;
  return [error('attachment-stuck', object, message, shell`kubectl describe ${kindName(attachment)}`)];
}

function stuckAttachments({ objects, volumes, namespace, now }: Inventory): NamespacedFinding[] {
  const nodes = byName(objects.Node);
  return (objects.VolumeAttachment ?? []).flatMap((attachment) => {
    const { source, nodeName } = attachment.spec;
    const claimNamespace = volumes.get(source.persistentVolumeName ?? '')?.spec.claimRef?.namespace;
    if (!source.persistentVolumeName || (namespace !== ALL_NAMESPACES && claimNamespace !== namespace))
      return [];
    return inNamespace(claimNamespace, stuck(attachment, nodes.get(nodeName), now));
  });
}

/** Reports a Pending pod that is only allowed on nodes which cannot mount its volume. */
function elsewhere(usage: ClaimUsage, volume: Volume, storage: Inventory): Finding[] {
  const { state, claim, pods } = usage;
  const nodes = all(state, 'Node').filter(isReady);
  const reaching = nodes.filter((node) => matchesNodeAffinity(node, volume));
  const pod = pods.find(({ spec }) => !spec.nodeName && !reaching.some((node) => mayRunOn(node, spec)));
  const wanted = pod && nodes.find((node) => !node.spec.unschedulable && mayRunOn(node, pod.spec));
  if (!pod || !wanted || !reaching[0]) return [];
  const zone = reaching.some((node) => zoneOf(node) === zoneOf(wanted)) ? undefined : zoneOf(wanted);
  const here = zone && zoneOf(reaching[0]) ? `in zone ${zoneOf(reaching[0])}` : `on ${kindName(reaching[0])}`;
  const flag = zone ? ['--zone', zone] : ['--node', wanted.metadata.name];
  const message = `${kindName(pod)} is Pending: its volume is ${here}, where the pod may not run.`;
  const isOneReplica =
    workloadOf(pod)?.kind === 'StatefulSet' &&
    !claimsOf(all(state, 'StatefulSet').map(podSpecOf)[0]).includes(claim.metadata.name);
  const fix = [
    'Let the pod run there, or take the data to the pod:',
    ...alsoBySnapshot(
      usage,
      storage,
      shell`kubectl storage move ${kubectlArgs(claim)} ${[...flag, ...(isOneReplica ? ['--rolling'] : [])]}`,
    ),
  ];
  return [error('volume-elsewhere', kindName(claim), message, fix)];
}

function unreachable(usage: ClaimUsage, storage: Inventory): Finding[] {
  const { state, volume, pods } = usage;
  if (!volume?.spec.nodeAffinity || pods.every(({ spec }) => spec.nodeName)) return [];
  const misplaced = usage.inOperation ? [] : elsewhere(usage, volume, storage);
  if (misplaced.length > 0) return misplaced;
  const ifMoved =
    (volume.spec.local ?? volume.spec.hostPath) && !isRediscovered(volume)
      ? ['If its disk is in another node now, say so with modify --node.']
      : [];
  return volumeHasUsableNode(state, volume).map((finding) =>
    isCommand(finding.fix[0])
      ? finding
      : { ...finding, fix: [...finding.fix, shell`kubectl get nodes`, ...ifMoved] },
  );
}

/** Problems that keep a volume from being attached to its pod's node. */
export function checkAttachments(storage: Inventory): NamespacedFinding[] {
  return [...stuckAttachments(storage), ...eachClaim(storage, unreachable), ...nearLimit(storage)];
}

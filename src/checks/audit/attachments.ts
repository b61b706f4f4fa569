import { formatDuration } from '../../model/duration.ts';
import { error, fixLines, warning, type Finding } from '../../model/findings.ts';
import { spell } from '../../model/kinds.ts';
import { groupBy } from '../../model/lists.ts';
import type { Attachment, Node } from '../../model/objects.ts';
import { isReady } from '../../model/pods.ts';
import { shell } from '../../model/shell.ts';
import { volumeReachable } from '../claims.ts';
import { byName, eachHolding, within, type AuditFinding, type Estate, type Holding } from './estate.ts';

const NEAR_LIMIT = 0.8;
/** Longer than a healthy attach or detach takes, and shorter than the six minutes after which one is forced. */
const STUCK_MS = 3 * 60_000;

function nearLimit({ objects, namespace }: Estate): Finding[] {
  const attached = groupBy(objects.VolumeAttachment ?? [], ({ spec }) => [
    `${spec.nodeName} ${spec.attacher}`,
  ]);
  const ours = new Set(objects.Pod?.map(({ spec }) => spec.nodeName));
  return (objects.CSINode ?? [])
    .filter(({ metadata }) => namespace === undefined || ours.has(metadata.name))
    .flatMap(({ metadata: { name: node }, spec }) =>
      (spec.drivers ?? []).flatMap(({ name, allocatable }) => {
        const [used, limit] = [attached.get(`${node} ${name}`)?.length ?? 0, allocatable?.count];
        if (!limit || used < limit * NEAR_LIMIT) return [];
        const message = `It has ${used} of the ${limit} volumes that ${name} can attach. Past that, a pod tied to this node or its zone may hang.`;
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
  return [error('attachment-stuck', object, message, shell`kubectl describe ${spell(attachment)}`)];
}

function stuckAttachments({ objects, volumes, namespace, now }: Estate): AuditFinding[] {
  const nodes = byName(objects.Node);
  return (objects.VolumeAttachment ?? []).flatMap((attachment) => {
    const { source, nodeName } = attachment.spec;
    const home = volumes.get(source.persistentVolumeName ?? '')?.spec.claimRef?.namespace;
    if (!source.persistentVolumeName || (namespace !== undefined && home !== namespace)) return [];
    return within(home, stuck(attachment, nodes.get(nodeName), now));
  });
}

function unreachable({ snapshot, volume, pods }: Holding): Finding[] {
  if (!volume?.spec.nodeAffinity || pods.every(({ spec }) => spec.nodeName)) return [];
  return volumeReachable(snapshot, volume).map((finding) =>
    finding.fix.startsWith('kubectl')
      ? finding
      : { ...finding, fix: [...fixLines(finding), 'kubectl get nodes'].join('\n') },
  );
}

/** What keeps a volume from getting to its pod's node. */
export function checkAttachments(estate: Estate): AuditFinding[] {
  return [...stuckAttachments(estate), ...eachHolding(estate, unreachable), ...nearLimit(estate)];
}

import { validName } from '../../cli/targets.ts';
import { NONE } from '../../cli/views/text.ts';
import { ZONE } from '../../kube/objects/scheduling.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { UsageError } from '../../lib/errors.ts';
import { given } from '../../lib/given.ts';
import { shell } from '../../lib/shell.ts';
import { parseAccessMode } from '../../planning/copy-pods/options.ts';
import { NO_CLASS, type Choices } from './request.ts';

/** The options as typed, before validation. */
export type MoveOptions = Omit<Choices, 'selector' | 'accessMode'> & { accessMode?: string };

/** Our tables show a missing class as `<none>`, so that may be pasted too. */
function parseFromClass(text: string): string {
  return text === NO_CLASS || text === NONE ? NO_CLASS : validName(text, 'class name');
}

function validZone(zone: string): string {
  if (/^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i.test(zone)) return zone;
  throw new UsageError(`--zone ${JSON.stringify(zone)} is not the name of a zone.`, [
    'To see the zones:',
    shell`kubectl get nodes -L ${ZONE}`,
  ]);
}

function assertMethodFits(options: MoveOptions): void {
  const { method, snapshot, snapshotClass, cold, verifyFull, asOwner, discardMetadata, relabel, network } =
    options;
  if (!method && snapshotClass !== undefined)
    throw new UsageError('--snapshot-class is for --method snapshot.', [
      'Add that, or write --snapshot=CLASS to take a snapshot after a copy.',
    ]);
  if (snapshot && snapshotClass !== undefined && snapshot !== snapshotClass)
    throw new UsageError('--snapshot and --snapshot-class name different classes.', ['Name the class once.']);
  const ofCopy = [
    cold && '--cold',
    verifyFull && '--verify full',
    asOwner && '--copy-as-owner',
    discardMetadata !== undefined && '--discard-metadata',
    relabel && '--selinux-relabel',
    network && '--network-copy',
  ].find(Boolean);
  if (method && ofCopy)
    throw new UsageError(`${ofCopy} is for a copy of files, and --method snapshot copies none.`, [
      'Leave out one of the two.',
    ]);
}

export function parseChoices(options: MoveOptions): Choices {
  const { className, size, accessMode, zone, node, fromClass, fromNode } = options;
  if ([className, size, accessMode, zone, node, fromNode].every((option) => option === undefined))
    throw new UsageError('Say where the data is to go.', [
      'Pass --class, --size, --access-mode, --zone or --node.',
    ]);
  if (options.recopy && className === undefined)
    throw new UsageError('--recopy needs the class to copy to.', ['Pass --class.']);
  assertMethodFits(options);
  if (fromNode !== undefined && fromNode === node)
    throw new UsageError('--from-node and --node name the same node.', [
      'Leave out --node, or name another.',
    ]);
  return {
    ...options,
    className: given(className, (text) => validName(text, 'class name')),
    snapshotClass: given(options.snapshotClass, (text) => validName(text, 'class name')),
    fromClass: given(fromClass, parseFromClass),
    size: given(size, parseSize),
    accessMode: given(accessMode, parseAccessMode),
    zone: given(zone, validZone),
    node: given(node, (text) => validName(text, 'node name')),
    fromNode: given(fromNode, (text) => validName(text, 'node name')),
  };
}

import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import { type Completion, CLAIMS_AND_OWNERS } from '../../cli/completion/operands.ts';
import { accessModeFlag, coldFlag, copyPodChoicesOf, copyPodFlags } from '../../cli/copy-flags.ts';
import {
  batchFlags,
  maxDowntimeFlag,
  newPolicyFlag,
  snapshotFlag,
  stoppingFlags,
  writeFlags,
  writeOptions,
  type WriteOptions,
  imageFlag,
} from '../../cli/flags.ts';
import { parseTargets } from '../../cli/targets.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { kindName, KINDS } from '../../kube/objects/kinds.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import { Refusal } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { operateOnMany } from '../../workflow/batch.ts';
import { operate } from '../../workflow/operate.ts';
import {
  assertOneWay,
  readCandidates,
  selectionOf,
  TARGET_KINDS,
  type Selection,
} from '../../workflow/selection.ts';
import { kindsToSelect, namespacesAlsoTied, requestsOf } from './batch.ts';
import { moveOperation } from './operation.ts';
import { type MoveOptions, parseChoices } from './options.ts';
import { destinationOf } from './plan.ts';
import { NO_CLASS, type Choices } from './request.ts';

/**
 * Refuses a node or class that does not exist. After a typo, "nothing to move" would suggest that the real node or
 * class is empty and safe to delete.
 */
async function assertExists(
  { cluster }: Session,
  kind: 'Node' | 'StorageClass',
  name: string | undefined,
): Promise<void> {
  if (name === undefined) return;
  const listed = await ignoreStatus([403], cluster.list(kind, { metadataOnly: true }));
  const names = listed?.map(({ metadata }) => metadata.name);
  if (names && !names.includes(name))
    throw new Refusal(`There is no ${kindName({ kind, name })}, and nothing to move from it.`, [
      didYouMean(name, names) ?? shell`kubectl get ${KINDS[kind].plural}`,
    ]);
}

async function moveMany(
  session: Session,
  selection: Selection,
  choices: Choices,
  write: WriteOptions,
): Promise<number> {
  const { cluster, terminal } = session;
  const { fromClass, fromNode } = choices;
  await assertExists(session, 'Node', fromNode);
  const candidates = await readCandidates(cluster, selection, 'move', kindsToSelect(choices));
  const requests = requestsOf(candidates, { ...choices, selector: selection.selector });
  if (requests.length === 0) {
    await assertExists(session, 'StorageClass', fromClass === NO_CLASS ? undefined : fromClass);
    terminal.say(
      `No claim that is selected is left to move${selection.allNamespaces ? '' : ` in namespace ${cluster.namespace}`}.`,
    );
  }
  const others = fromNode ? namespacesAlsoTied(candidates, fromNode) : [];
  if (others.length > 0)
    terminal.say(
      `Volumes of other namespaces are tied to ${fromNode} too: ${others.join(', ')}. Pass -A to move them.`,
    );
  const members = requests.map((request) => ({ namespace: request.target.namespace ?? '', request }));
  const origin = fromClass === NO_CLASS ? ' claims without a class' : fromClass && ` from class ${fromClass}`;
  const heading = `Move${origin ?? ''} to ${destinationOf(choices)}`;
  return operateOnMany(session, moveOperation, members, write, { heading });
}

export function move(
  session: Session,
  selection: Selection,
  options: MoveOptions,
  write: WriteOptions,
): Promise<number> {
  const isFiltered = (options.fromClass ?? options.fromNode) !== undefined;
  const examples = [
    shell`kubectl storage move pvc/data --class fast`,
    shell`kubectl storage move --from-class gp2 --class gp3 -A`,
  ];
  assertOneWay(selection, examples, isFiltered);
  const [target, ...more] = parseTargets(selection.names, TARGET_KINDS, session.cluster.namespace);
  const choices = parseChoices(options);
  if (!target || more.length > 0 || choices.fromNode) return moveMany(session, selection, choices, write);
  return operate(session, moveOperation, [{ command: 'move', target, ...choices }], write);
}

export class Move extends ClusterCommand {
  static override summary = 'Copy claims to another class, size, zone or node, under the same names.';
  static override description =
    'Copies with rsync and compares checksums while the application runs, then stops the application, copies and compares what has changed, and gives the claim the new volume. If the copy fails, the application starts again on its old volume. The old volume is always retained. With --method snapshot, the driver makes the new volume from a snapshot instead, which also moves raw block volumes.';
  static override examples = [
    { description: 'Move a claim to another class', command: '<%= config.bin %> move pvc/data --class fast' },
    {
      description: 'Move all that is in one class, in the whole cluster',
      command: '<%= config.bin %> move --from-class gp2 --class gp3 -A --parallel 4',
    },
    {
      description: 'Move a StatefulSet one replica at a time',
      command: '<%= config.bin %> move sts/db --class fast --rolling',
    },
    {
      description: 'Take a database to another zone by snapshot, or leave it if that takes over 5 minutes',
      command: '<%= config.bin %> move pvc/data --zone eu-west-1b --method snapshot --max-downtime 5m',
    },
    {
      description: "Shrink a StatefulSet's claims, and its template",
      command: '<%= config.bin %> move sts/db --size 5Gi',
    },
    {
      description: 'Take a volume to another zone',
      command: '<%= config.bin %> move pvc/data --zone eu-west-1b',
    },
    {
      description: "Put a Deployment's claims on shared storage",
      command: '<%= config.bin %> move deploy/web --class nfs --access-mode ReadWriteMany',
    },
  ];
  static override strict = false;
  static override args = {
    target: Args.string({ description: 'One or more of pvc/NAME, deploy/NAME and sts/NAME.' }),
  };
  static completion: Completion = { operands: [CLAIMS_AND_OWNERS], repeats: true };
  static override flags = {
    class: Flags.string({
      summary: 'The StorageClass to move to; as before by default.',
      helpValue: 'CLASS',
    }),
    size: Flags.string({
      summary: "The size of each new volume; the old one's by default.",
      helpValue: 'SIZE',
    }),
    ...accessModeFlag,
    zone: Flags.string({ summary: 'The zone to move to.', helpValue: 'ZONE', exclusive: ['node'] }),
    node: Flags.string({
      summary: 'The node that must be able to mount the new volumes.',
      helpValue: 'NODE',
    }),
    'from-class': Flags.string({
      summary: 'Move only the claims that are in this class. "" selects those that have none.',
      helpValue: 'CLASS',
    }),
    'from-node': Flags.string({
      summary: 'Move the claims that only this node can mount to another node.',
      helpValue: 'NODE',
    }),
    all: Flags.boolean({ summary: 'Every claim in the namespace.' }),
    ...batchFlags,
    method: Flags.option({
      options: ['copy', 'snapshot'] as const,
      summary: 'Copy the files, as by default, or restore a snapshot within one driver.',
    })(),
    'snapshot-class': Flags.string({
      summary: "The VolumeSnapshotClass for --method snapshot; the driver's default or only one by default.",
      helpValue: 'CLASS',
    }),
    recopy: Flags.boolean({
      summary: 'Also move claims that are in --class already, once: for a class that was created again.',
    }),
    rolling: Flags.boolean({
      summary: 'Stop one replica of a StatefulSet at a time, within its PodDisruptionBudget.',
    }),
    verify: Flags.option({
      options: ['changed', 'full'] as const,
      summary: 'The files to compare in the downtime: by default, those that may have changed.',
    })(),
    ...coldFlag,
    ...maxDowntimeFlag,
    ...copyPodFlags,
    ...imageFlag('An image with sh and rsync, and with stunnel for a copy over the network.'),
    ...newPolicyFlag,
    ...snapshotFlag,
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Move);
    await this.withCluster(flags, (session) => {
      const { class: className, size, zone, node, rolling, cold, snapshot } = flags;
      const options = {
        className,
        size,
        zone,
        node,
        rolling,
        cold,
        snapshot,
        method: flags.method === 'snapshot' ? flags.method : undefined,
        snapshotClass: flags['snapshot-class'],
        recopy: flags.recopy,
        fromClass: flags['from-class'],
        fromNode: flags['from-node'],
        verifyFull: flags.verify === 'full' || undefined,
        maxDowntime: flags['max-downtime'],
        ...copyPodChoicesOf(flags),
        accessMode: flags['access-mode'],
        restoreReclaimPolicy: flags['restore-reclaim-policy'],
        sourcePaused: flags['source-paused'],
      };
      return move(session, selectionOf(argv, flags), options, writeOptions(flags));
    });
  }
}

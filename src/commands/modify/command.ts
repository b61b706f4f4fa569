import { Args, Flags } from '@oclif/core';
import { type Session, ClusterCommand } from '../../cli/base.ts';
import { type Completion, CLAIMS_AND_OWNERS } from '../../cli/completion/operands.ts';
import {
  type WriteOptions,
  repeatable,
  batchFlags,
  stoppingFlags,
  writeFlags,
  writeOptions,
  imageFlag,
} from '../../cli/flags.ts';
import { parseTargets } from '../../cli/targets.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import { Refusal, UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { operateOnMany } from '../../workflow/batch.ts';
import { operate } from '../../workflow/operate.ts';
import {
  TARGET_KINDS,
  type Selection,
  readCandidates,
  assertOneWay,
  selectionOf,
} from '../../workflow/selection.ts';
import { kindsToChoose, modifyRequests } from './batch.ts';
import { modifyOperation } from './operation.ts';
import { type ModifyOptions, parseChanges, SETTABLE_FIELDS } from './options.ts';
import type { Changes } from './request.ts';
import { describeChanges } from './scope.ts';

/** After a typo, "nothing to modify" would suggest that the real class is empty. */
async function assertClassExists({ cluster }: Session, name: string): Promise<void> {
  const listed = await ignoreStatus([403], cluster.list('StorageClass', { metadataOnly: true }));
  const names = listed?.map(({ metadata }) => metadata.name);
  if (names && !names.includes(name))
    throw new Refusal(`There is no storageclass/${name}, and no claim in it.`, [
      didYouMean(name, names) ?? shell`kubectl get storageclasses`,
    ]);
}

async function modifyMany(
  session: Session,
  selection: Selection,
  changes: Changes,
  write: WriteOptions,
): Promise<number> {
  const { cluster, terminal } = session;
  const { fromClass } = changes;
  const candidates = await readCandidates(cluster, selection, 'modify', kindsToChoose(changes));
  const requests = modifyRequests(candidates, { ...changes, selector: selection.selector });
  if (requests.length === 0) {
    if (fromClass) await assertClassExists(session, fromClass);
    terminal.say(
      `No claim that is selected is left to modify${selection.allNamespaces ? '' : ` in namespace ${cluster.namespace}`}.`,
    );
  }
  const members = requests.map((request) => ({ namespace: request.target.namespace ?? '', request }));
  const heading = `Modify${fromClass ? ` from class ${fromClass}` : ''} to ${describeChanges(changes)}`;
  return operateOnMany(session, modifyOperation, members, write, { heading });
}

export function modify(
  session: Session,
  selection: Selection,
  options: ModifyOptions,
  write: WriteOptions,
): Promise<number> {
  const examples = [
    shell`kubectl storage modify pvc/data --attributes-class fast`,
    shell`kubectl storage modify --from-class gp2 --to-csi --class gp3 --attributes-class gp3 -A`,
  ];
  assertOneWay(selection, examples, options.fromClass !== undefined);
  const [target, ...more] = parseTargets(selection.names, TARGET_KINDS, session.cluster.namespace);
  const changes = parseChanges(options);
  if (target && more.length === 0)
    return operate(session, modifyOperation, [{ command: 'modify', target, ...changes }], write);
  if (changes.expectFile)
    throw new UsageError('--expect-file describes one disk.', ['Name one claim, as pvc/NAME.']);
  return modifyMany(session, selection, changes, write);
}

export class Modify extends ClusterCommand {
  static override summary = 'Change a disk in place, or its class, driver or address, with no copy.';
  static override description =
    "--attributes-class has the driver change the disk, and restarts nothing. The other changes create the claim and its volume again for the same disk, with one restart, after a proof that the new volume leads to that disk. A class's name alone changes nothing of the disk. The flags combine.";
  static override examples = [
    {
      description: "Change a disk's type or speed",
      command: '<%= config.bin %> modify sts/db --attributes-class fast',
    },
    {
      description: 'Take a cluster from in-tree gp2 to gp3',
      command: '<%= config.bin %> modify --from-class gp2 --to-csi --class gp3 --attributes-class gp3 -A',
    },
    {
      description: 'Follow an NFS server to its new address',
      command: '<%= config.bin %> modify pvc/media --set nfs.server=10.0.0.7',
    },
    {
      description: 'Follow a local disk that is in another node now',
      command:
        '<%= config.bin %> modify pvc/data-kafka-2 --node worker-5 --expect-file meta.properties=node.id=2',
    },
  ];

  static override strict = false;
  static override args = {
    target: Args.string({ description: 'One or more of pvc/NAME, deploy/NAME and sts/NAME.' }),
  };

  static completion: Completion = { operands: [CLAIMS_AND_OWNERS], repeats: true };

  static override flags = {
    'attributes-class': Flags.string({
      summary: 'The VolumeAttributesClass that the driver is to apply to the disk.',
      helpValue: 'NAME',
    }),
    class: Flags.string({ summary: 'Another StorageClass of the same driver.', helpValue: 'CLASS' }),
    'to-csi': Flags.boolean({
      summary: 'Make an in-tree EBS, GCE, Azure, vSphere or Cinder volume a CSI volume.',
    }),
    set: repeatable(`A new address of the same disk: ${SETTABLE_FIELDS.join(', ')}.`, 'FIELD=VALUE'),
    node: Flags.string({
      summary: 'The node that has the disk of a local or hostPath volume now.',
      helpValue: 'NODE',
    }),
    'expect-file': Flags.string({
      summary:
        'If the old address no longer has the disk: a file on it, and a text in that file that no other disk has.',
      helpValue: 'PATH=TEXT',
    }),
    'from-class': Flags.string({
      summary: 'Modify only the claims that are in this class. "" selects those that have none.',
      helpValue: 'CLASS',
    }),
    all: Flags.boolean({ summary: 'Every claim in the namespace.' }),
    ...batchFlags,
    'as-owner': Flags.boolean({ summary: "Run the proof as the application's user, not as root." }),
    ...imageFlag('An image with sh, grep, rm and touch, for the proof.'),
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Modify);
    await this.withCluster(flags, (session) => {
      const options = {
        attributesClass: flags['attributes-class'],
        className: flags.class,
        toCsi: flags['to-csi'] || undefined,
        set: flags.set,
        node: flags.node,
        expectFile: flags['expect-file'],
        fromClass: flags['from-class'],
        image: flags.image,
        asOwner: flags['as-owner'],
        sourcePaused: flags['source-paused'],
      };
      return modify(session, selectionOf(argv, flags), options, writeOptions(flags));
    });
  }
}

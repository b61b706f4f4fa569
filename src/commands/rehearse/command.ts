import { Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { coldFlag, copyPodChoicesOf, workaroundFlags } from '../../cli/copy-flags.ts';
import { confirmFlags, labelFlag, outputFlag, writeOptions, imageFlag } from '../../cli/flags.ts';
import { validName } from '../../cli/targets.ts';
import { Terminal } from '../../cli/views/terminal.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { UsageError } from '../../lib/errors.ts';
import { given } from '../../lib/given.ts';
import { shell } from '../../lib/shell.ts';

function classNamed(name: string | undefined): string | undefined {
  return given(name, (text) => validName(text, 'class name'));
}

export class Rehearse extends ClusterCommand {
  static override summary = 'Try the commands on scratch data, and see what works on this cluster.';
  static override description =
    'Makes a scratch namespace, or uses the one of -n, with a small application that writes numbered records. Takes that through rename, migrate, resize, snapshot, restore, move, a rollback, a move that is cut off and resumed, and cleanup, and has a pod check every record after each. Ends with a table of what works, its downtime, and the flags that a real move needs. It touches nothing that it did not make, and deletes all that it did, disks too.';
  static override examples = [
    { description: 'See the plan and its cost', command: '<%= config.bin %> rehearse --class gp2 --dry-run' },
    {
      description: 'Rehearse a move to another class',
      command: '<%= config.bin %> rehearse --class gp2 --to-class gp3',
    },
    {
      description: "Under a namespace's own policies and quotas, with a report for a bug",
      command: '<%= config.bin %> rehearse --class gp3 -n wiki --yes -o json',
    },
  ];
  static completion: Completion = {
    flags: { 'to-class': 'StorageClass', 'snapshot-class': 'VolumeSnapshotClass' },
  };
  static override flags = {
    class: Flags.string({ summary: 'The StorageClass on which the application starts.', helpValue: 'CLASS' }),
    'to-class': Flags.string({
      summary: 'The StorageClass to move to; the same by default.',
      helpValue: 'CLASS',
    }),
    'snapshot-class': Flags.string({
      summary: "The VolumeSnapshotClass; the driver's default or first one by default.",
      helpValue: 'CLASS',
    }),
    size: Flags.string({
      summary: 'The size of the first disk, which is then doubled.',
      default: '1Gi',
      helpValue: 'SIZE',
    }),
    ...imageFlag('The image of the application and of the copy pods.'),
    ...coldFlag,
    ...workaroundFlags,
    'remove-only': Flags.boolean({
      summary: 'Only remove what killed or failed rehearsals have left.',
      exclusive: ['class', 'to-class', 'snapshot-class'],
    }),
    ...outputFlag,
    yes: confirmFlags.yes,
    'dry-run': confirmFlags['dry-run'],
    ...labelFlag,
    timeout: Flags.string({ summary: 'How long each wait may take.', default: '5m', helpValue: 'DURATION' }),
  };

  /** The usual document has the message, which may name contexts and quote a credential plugin. */
  protected override async failToConnect(terminal: Terminal, error: unknown): Promise<never> {
    const document = {
      status: 'failed',
      left: [],
      error: { message: 'The message is on stderr.', next: [] },
    };
    await terminal.result(document, () => []);
    throw error;
  }

  async run(): Promise<void> {
    const { flags } = await this.parse(Rehearse);
    await this.withCluster(flags, async (session) => {
      const options = writeOptions(flags);
      const className = classNamed(flags.class);
      if (className === undefined && !flags['remove-only'])
        throw new UsageError('Name the class to rehearse on, with --class.', [
          'To see the classes:',
          shell`kubectl get storageclass`,
        ]);
      const choices = {
        toClass: classNamed(flags['to-class']),
        snapshotClass: classNamed(flags['snapshot-class']),
        size: parseSize(flags.size),
        namespace: flags.namespace ? session.cluster.namespace : undefined,
        workarounds: { cold: flags.cold, ...copyPodChoicesOf(flags) },
        labels: options.labels,
      };
      const { Rehearsal } = await import('./rehearse.ts');
      return new Rehearsal(session, options, this.config.version).run(
        className ? { className, ...choices } : undefined,
      );
    });
  }
}

import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from './base.ts';
import {
  allNamespacesFlag,
  confirmFlags,
  labelFlag,
  outputFlag,
  selectorFlag,
  waitFlags,
  writeOptions,
} from './flags.ts';

export class Retain extends ClusterCommand {
  static override summary = 'Make disks outlive their claims and owners.';
  static override description =
    "Sets each volume's reclaim policy to Retain, detaches claims from their owners, has StatefulSets keep their claims, and marks claims so that Helm, Argo CD and Flux do not prune them. Nothing restarts.";
  static override examples = [
    { description: "Protect a workload's data", command: '<%= config.bin %> retain deploy/jenkins' },
    { description: 'Protect every claim in the cluster', command: '<%= config.bin %> retain --all -A' },
    { description: 'Restore what it changed', command: '<%= config.bin %> retain deploy/jenkins --undo' },
  ];
  static override strict = false;
  static override args = {
    target: Args.string({ description: 'pv/NAME, pvc/NAME, deploy/NAME or sts/NAME.' }),
  };
  static override flags = {
    undo: Flags.boolean({ summary: 'Restore what retain, or a migration, changed.', exclusive: ['policy'] }),
    policy: Flags.option({
      options: ['Retain', 'Delete'] as const,
      summary: 'With Delete, the disk goes when its claim does.',
    })(),
    selector: selectorFlag,
    all: Flags.boolean({ summary: 'Every claim in the namespace.' }),
    'all-namespaces': allNamespacesFlag,
    ...outputFlag,
    ...confirmFlags,
    ...labelFlag,
    timeout: waitFlags.timeout,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Retain);
    await this.withCluster(flags, async (session) => {
      const { retain } = await import('../flows/retain.ts');
      const selection = {
        names: argv.map(String),
        selector: flags.selector,
        all: flags.all,
        allNamespaces: flags['all-namespaces'],
      };
      return retain(
        session,
        selection,
        flags.undo ? 'undo' : (flags.policy ?? 'Retain'),
        writeOptions(flags),
      );
    });
  }
}

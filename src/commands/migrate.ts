import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from './base.ts';
import { conversionFlags, conversionOptions } from './conversion-flags.ts';
import { selectorFlag, snapshotFlag, stoppingFlags, writeFlags, writeOptions } from './flags.ts';

export class Migrate extends ClusterCommand {
  static override summary = 'Turn a Deployment into a StatefulSet on the same disks.';
  static override description =
    'Protects each volume, stops the Deployment, proves that its pod has let go, and starts a StatefulSet on the same data. Nothing is copied. It shows its plan and asks first, and can be resumed or rolled back from any point.';
  static override examples = [
    {
      description: 'See the plan, with the kubectl equivalent of each step',
      command: '<%= config.bin %> migrate jenkins --dry-run',
    },
    {
      description: 'Migrate, and go on using the claim under its present name',
      command: '<%= config.bin %> migrate jenkins --claims keep',
    },
    {
      description: 'Migrate to the StatefulSet of a new chart version',
      command: 'helm template jenkins ./chart | <%= config.bin %> migrate jenkins --to - --yes',
    },
    {
      description: 'Migrate a whole namespace, five at a time',
      command: '<%= config.bin %> migrate --all --parallel 5',
    },
  ];
  static override strict = false;
  static override args = {
    name: Args.string({ description: 'Deployments: NAME or deploy/NAME. With none, it asks.' }),
  };
  static override flags = {
    ...conversionFlags,
    to: Flags.string({
      summary: 'Take the StatefulSet, and its Service, from these manifests (- for standard input).',
      helpValue: 'FILE',
      exclusive: ['claims', 'keep-claim', 'service', 'pod-management-policy'],
    }),
    'restore-reclaim-policy': Flags.boolean({
      summary: "Put each volume's reclaim policy back at the end, rather than leave it Retain.",
    }),
    selector: selectorFlag,
    all: Flags.boolean({ summary: 'Every Deployment in the namespace that mounts a claim.' }),
    parallel: Flags.integer({
      summary: 'How many to migrate at a time.',
      default: 1,
      min: 1,
      helpValue: 'N',
    }),
    'keep-going': Flags.boolean({ summary: 'Go on with the others after one is refused or fails.' }),
    ...snapshotFlag,
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Migrate);
    await this.withCluster(flags, async (session) => {
      const { selector, all, to } = flags;
      const options = {
        ...conversionOptions(flags),
        restoreReclaimPolicy: flags['restore-reclaim-policy'],
        snapshot: flags.snapshot,
        sourcePaused: flags['source-paused'],
      };
      const write = { ...writeOptions(flags), parallel: flags.parallel, keepGoing: flags['keep-going'] };
      if (argv.length === 0 && selector === undefined && !all && session.terminal.canAsk) {
        const { wizard } = await import('../flows/wizard.ts');
        return wizard(session, { options, to, write, flags: this.argv });
      }
      const { migrate } = await import('../flows/migrate.ts');
      return migrate(session, { names: argv.map(String), selector, all, to }, options, write);
    });
  }
}

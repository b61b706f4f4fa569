import { Args } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { conversionFlags } from '../../cli/conversion-flags.ts';
import {
  repeatable,
  snapshotFlag,
  outputFlag,
  confirmFlags,
  waitFlags,
  labelFlag,
  writeOptions,
} from '../../cli/flags.ts';
import { validName } from '../../cli/targets.ts';
import { becomesFlag, parseBecomes } from '../diff/read.ts';
import { UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { takePlace } from './helm-flags.ts';
import { upgrade } from './upgrade.ts';

export class UpgradeCommand extends ClusterCommand {
  static override summary = 'Upgrade a Helm release, and keep its data.';
  static override description =
    "Has your own helm render the upgrade, and works out what that would do to each disk. If storage changes, it protects the release's disks and migrates the workloads first. Then it runs helm upgrade, and waits until each workload runs on its data. Helm's own flags go after --. After a failure or an interruption, run the same command again, or go back with rollback release/RELEASE.";
  static override usage = 'upgrade RELEASE CHART [FLAGS] [-- HELM FLAGS]';
  static override examples = [
    { description: 'See the plan', command: '<%= config.bin %> upgrade wiki ./chart --dry-run' },
    {
      description: 'Upgrade to a version, with a values file',
      command: '<%= config.bin %> upgrade wiki repo/wiki -- --version 2.0.0 -f values.yaml',
    },
  ];
  static override strict = false;
  static override args = {
    release: Args.string({ description: 'The Helm release.' }),
    chart: Args.string({ description: 'The chart, as helm upgrade takes it.' }),
  };
  static completion: Completion = { takesFile: true };
  static override flags = {
    leave: repeatable(
      "Let the new version start without this claim, or without this workload's claims. The disks are kept.",
      'KIND/NAME',
    ),
    becomes: becomesFlag,
    'other-replicas': conversionFlags['other-replicas'],
    ...snapshotFlag,
    ...outputFlag,
    yes: confirmFlags.yes,
    'dry-run': confirmFlags['dry-run'],
    ...waitFlags,
    ...labelFlag,
  };

  async run(): Promise<void> {
    const { flags } = await this.parse(UpgradeCommand);
    // oclif's own list of operands puts equal words together, which would part a repeated flag from its values.
    const [release, chart, ...rest] = this.argv.includes('--')
      ? this.argv.slice(this.argv.indexOf('--') + 1)
      : [];
    const { place, helmFlags } = takePlace(rest, flags);
    await this.withCluster({ ...flags, ...place }, (session) => {
      if (!release || !chart || [release, chart].some((word) => word.startsWith('-')))
        throw new UsageError('Name the Helm release and the chart.', [
          shell`kubectl storage upgrade wiki repo/wiki -- --version 2.0.0`,
        ]);

      const request = {
        release: validName(release, 'release name'),
        chart,
        helmFlags,
        leave: flags.leave,
        snapshot: flags.snapshot,
        otherReplicas: flags['other-replicas'],
        becomes: parseBecomes(flags.becomes),
      };
      return upgrade(session, request, writeOptions(flags));
    });
  }
}

import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import { type Completion, CLAIMS_AND_OWNERS } from '../../cli/completion/operands.ts';
import { stoppingFlags, writeFlags, writeOptions } from '../../cli/flags.ts';
import { parseTarget, validName } from '../../cli/targets.ts';
import { operate } from '../../workflow/operate.ts';
import { TARGET_KINDS } from '../../workflow/selection.ts';
import { snapshotOperation } from './operation.ts';
import type { SnapshotRequest } from './request.ts';

export class Snapshot extends ClusterCommand {
  static override summary = "Take VolumeSnapshots of a claim, or of a workload's claims.";
  static override description =
    'With --stop, it stops the workload, checks that the volumes are unmounted, takes all the snapshots and starts the workload again, so that the snapshots are consistent. It prints the command that restores them together.';
  static override examples = [
    { description: 'While the claim is in use', command: '<%= config.bin %> snapshot pvc/data' },
    {
      description: 'All claims of a StatefulSet, in one short outage',
      command: '<%= config.bin %> snapshot sts/db --stop',
    },
  ];
  static override strict = false;
  static override args = { target: Args.string({ description: 'pvc/NAME, deploy/NAME or sts/NAME.' }) };
  static completion: Completion = { operands: [CLAIMS_AND_OWNERS], flags: { class: 'VolumeSnapshotClass' } };
  static override flags = {
    stop: Flags.boolean({ summary: 'Stop the workload until the snapshots are taken.' }),
    class: Flags.string({
      summary: "The VolumeSnapshotClass; the driver's default one otherwise.",
      helpValue: 'CLASS',
    }),
    'source-paused': stoppingFlags['source-paused'],
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Snapshot);
    await this.withCluster(flags, (session) => {
      const request: SnapshotRequest = {
        command: 'snapshot',
        target: parseTarget(argv.map(String), TARGET_KINDS, session.cluster.namespace),
        className: flags.class === undefined ? undefined : validName(flags.class, 'class name'),
        stop: flags.stop,
        sourcePaused: flags['source-paused'],
      };
      return operate(session, snapshotOperation, [request], writeOptions(flags));
    });
  }
}

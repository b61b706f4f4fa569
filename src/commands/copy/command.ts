import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import { type Completion, CLAIMS_AND_OWNERS } from '../../cli/completion/operands.ts';
import { accessModeFlag, coldFlag, copyPodChoicesOf, copyPodFlags } from '../../cli/copy-flags.ts';
import { stoppingFlags, writeFlags, writeOptions, imageFlag } from '../../cli/flags.ts';
import { copyData } from './copy.ts';

export class Copy extends ClusterCommand {
  static override summary = 'Copy data to another claim, namespace, cluster or file, and keep the source.';
  static override description =
    'Verifies the copy by checksum, and gives it its name last. The source is never written, and a destination that holds data is refused. If a pod writes to the source, choose --stop, --from-snapshot or --live. To another namespace or cluster, the data goes through this machine.';
  static override examples = [
    {
      description: "Production's data in a test namespace",
      command: '<%= config.bin %> copy pvc/data pvc/data-test --to-namespace staging --from-snapshot',
    },
    {
      description: "Take a StatefulSet's claims to a new cluster",
      command: '<%= config.bin %> copy sts/db --to-context new-cluster --leave-stopped',
    },
    { description: 'Make an archive', command: '<%= config.bin %> copy pvc/data - | zstd > data.tar.zst' },
    {
      description: 'Fill a new claim from an archive',
      command: '<%= config.bin %> copy data.tar pvc/data-restored',
    },
    {
      description: 'Look into a Released volume',
      command: '<%= config.bin %> copy pv/pvc-ea845cc8 ./look-inside',
    },
  ];
  static override strict = false;
  static override args = {
    source: Args.string({
      description: 'pvc/NAME, deploy/NAME, sts/NAME, pv/NAME, ./FOLDER, FILE.tar or -.',
    }),
    destination: Args.string({
      description:
        'pvc/NAME, ./FOLDER, FILE.tar or -. In another namespace or cluster, the same names by default.',
    }),
  };
  static completion: Completion = { operands: [[...CLAIMS_AND_OWNERS, 'PersistentVolume']] };
  static override flags = {
    'to-namespace': Flags.string({
      summary: "The namespace to copy to; the source's by default.",
      helpValue: 'NAME',
    }),
    'to-context': Flags.string({
      summary: 'The kubeconfig context of the cluster to copy to.',
      helpValue: 'NAME',
    }),
    class: Flags.string({
      summary: "The StorageClass of a new claim; the source's, or else the default one.",
      helpValue: 'CLASS',
    }),
    size: Flags.string({ summary: "The size of a new claim; the source's by default.", helpValue: 'SIZE' }),
    ...accessModeFlag,
    stop: Flags.boolean({ summary: 'Copy while the application runs, then stop it for what has changed.' }),
    'leave-stopped': Flags.boolean({
      summary: 'As --stop, but do not start the application again: for a cut-over.',
    }),
    ...coldFlag,
    'from-snapshot': Flags.boolean({
      summary: 'Copy from a snapshot, which holds what a power cut would leave.',
    }),
    'snapshot-class': Flags.string({
      summary: "The VolumeSnapshotClass for --from-snapshot; the driver's default or only one by default.",
      helpValue: 'CLASS',
    }),
    live: Flags.boolean({
      summary: 'Copy while the application writes, and accept that the copy may be torn.',
    }),
    ...copyPodFlags,
    ...imageFlag('An image with sh, rsync and tar.'),
    'restore-reclaim-policy': Flags.boolean({
      summary: "Give each new volume its class's reclaim policy at the end, in place of Retain.",
    }),
    ...stoppingFlags,
    ...writeFlags,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Copy);
    await this.withCluster(flags, (session) => {
      const options = {
        className: flags.class,
        size: flags.size,
        stop: flags.stop,
        cold: flags.cold,
        live: flags.live,
        toNamespace: flags['to-namespace'],
        toContext: flags['to-context'],
        accessMode: flags['access-mode'],
        leaveStopped: flags['leave-stopped'],
        fromSnapshot: flags['from-snapshot'],
        snapshotClass: flags['snapshot-class'],
        ...copyPodChoicesOf(flags),
        restoreReclaimPolicy: flags['restore-reclaim-policy'],
        sourcePaused: flags['source-paused'],
      };
      return copyData(session, argv.map(String), options, writeOptions(flags));
    });
  }
}

import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import { type Completion, CLAIMS_AND_OWNERS } from '../../cli/completion/operands.ts';
import {
  stoppingFlags,
  writeFlags,
  writeOptions,
  imageFlag,
  imageOf,
  metadataFlag,
} from '../../cli/flags.ts';
import { Move } from '../move/command.ts';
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
    'access-mode': Move.flags['access-mode'],
    stop: Flags.boolean({ summary: 'Copy while the application runs, then stop it for what has changed.' }),
    'leave-stopped': Flags.boolean({
      summary: 'As --stop, but do not start the application again: for a cut-over.',
    }),
    cold: Move.flags.cold,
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
    'copy-as-owner': Move.flags['copy-as-owner'],
    ...metadataFlag,
    'selinux-relabel': Move.flags['selinux-relabel'],
    'network-copy': Move.flags['network-copy'],
    'copy-resources': Move.flags['copy-resources'],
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
      const { class: className, size, stop, cold, live } = flags;
      const options = {
        ...{ className, size, stop, cold, live },
        toNamespace: flags['to-namespace'],
        toContext: flags['to-context'],
        accessMode: flags['access-mode'],
        leaveStopped: flags['leave-stopped'],
        fromSnapshot: flags['from-snapshot'],
        snapshotClass: flags['snapshot-class'],
        asOwner: flags['copy-as-owner'],
        discardMetadata: flags['discard-metadata'],
        relabel: flags['selinux-relabel'],
        network: flags['network-copy'],
        resources: flags['copy-resources'],
        image: imageOf(flags.image),
        restoreReclaimPolicy: flags['restore-reclaim-policy'],
        sourcePaused: flags['source-paused'],
      };
      return copyData(session, argv.map(String), options, writeOptions(flags));
    });
  }
}

import { Args } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { outputFlag, waitFlags, writeOptions, type WriteOptions } from '../../cli/flags.ts';
import { parseTarget } from '../../cli/targets.ts';
import { ReleaseWatch } from '../../kube/client/release-watch.ts';
import { until } from '../../kube/client/until.ts';
import { all, claimsOfTarget, diskOf, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { EXIT, Refusal } from '../../lib/errors.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { missingPermissions, permissionToRead } from '../../planning/preflight/permissions.ts';
import { readClusterState } from '../../planning/preflight/read-state.ts';
import { releaseReads } from '../../steps/await-release.ts';
import { awaitUnmount } from '../../steps/shared/unmount.ts';
import { interruptibly } from '../../workflow/interruption.ts';
import { withWholeName } from '../../workflow/volume-names.ts';

const IDLE = { mustBeIdle: true };

async function problems({ cluster }: Session, state: ClusterState, target: Ref): Promise<Finding[]> {
  const unread = state.unreadable
    .filter((kind) => kind === 'PersistentVolume' || kind === 'PersistentVolumeClaim')
    .map((kind) => permissionToRead(kind, state.namespace));
  if (state.cannotListVolumes) unread.push({ verb: 'list', kind: 'PersistentVolume' });
  const disks = all(state, 'PersistentVolume').map((volume) => diskOf(state, volume, [], IDLE));
  const findings = [
    ...notFound(state, target),
    ...(await missingPermissions(cluster, [...unread, ...releaseReads(state.namespace, disks)])),
  ];
  const hasVolume = all(state, 'PersistentVolume').length > 0;
  return findings.length > 0 || hasVolume
    ? findings
    : [error('claim-not-bound', kindName(target), 'It has no volume to wait for.')];
}

/** A volume's users are in the namespace of its claim. */
async function namespaceOf({ cluster }: Session, target: Ref): Promise<string> {
  const volume = target.namespace
    ? undefined
    : await cluster.get({ kind: 'PersistentVolume', name: target.name });
  return volume?.spec.claimRef?.namespace ?? cluster.namespace;
}

async function wait(
  session: Session,
  words: string[],
  options: Pick<WriteOptions, 'timeoutMs' | 'confirmedStopped'>,
): Promise<number> {
  const { cluster, terminal } = session;
  const typed = parseTarget(
    words,
    ['PersistentVolumeClaim', 'PersistentVolume'],
    cluster.namespace,
    'PersistentVolumeClaim',
  );
  const target = await withWholeName(session, typed);
  const namespace = await namespaceOf(session, target);
  const state = await readClusterState(cluster, {
    namespace,
    kinds: ['CSIDriver'],
    targets: [target],
    readsOtherVolumes: true,
  });
  const found = await problems(session, state, target);
  const volumeName = target.namespace ? claimsOfTarget(state, target)[0]?.spec.volumeName : target.name;
  const volume = named(state, 'PersistentVolume', volumeName);
  if (found.length > 0 || !volume) {
    throw new Refusal(
      found.map(({ object, message }) => `${object}: ${message}`).join(' '),
      found.flatMap(({ fix }) => fix),
    );
  }
  // After a rename, a pod may still hold the volume through the claim that lost it.
  const claims = claimsOfTarget(state, { kind: 'PersistentVolume', name: volume.metadata.name }).map(
    ({ metadata }) => metadata.name,
  );
  const disk = diskOf(state, volume, claims, IDLE);
  const { confirmedStopped } = options;
  const watch = new ReleaseWatch(cluster, { namespace, disks: [disk], confirmedStopped, onlyObserves: true });
  const { Progress } = await import('../../cli/views/progress.ts');
  const progress = new Progress(terminal.err, false);
  const description = `Wait until no pod, attachment or node holds ${kindName(volume)}`;
  const onEvent = progress.follow('wait', kindName(target), [{ key: 0, description }]);
  onEvent({ type: 'began', step: 0 });
  try {
    await interruptibly((signal) =>
      awaitUnmount([disk], {
        release: watch,
        until: (wait) =>
          until({
            timeoutMs: options.timeoutMs,
            ...wait,
            signal,
            onWaiting: (text) => onEvent({ type: 'doing', step: 0, text }),
          }),
      }),
    );
    onEvent({ type: 'ended', step: 0 });
  } finally {
    progress.settle('wait');
    progress.stop();
  }
  const [evidence] = watch.settle([disk]);
  await terminal.result(
    { status: 'released', subject: kindName(target), namespace, ...evidence },
    (screen) => [
      ...screen.paragraph(`${kindName(target)} is released:`),
      ...(evidence?.facts ?? []).flatMap((fact) => screen.paragraph(fact, '  ')),
    ],
  );
  return EXIT.done;
}

export class Wait extends ClusterCommand {
  static override summary = 'Wait until nothing holds a volume.';
  static override description =
    'Exits 0 once no pod holds the claim, no VolumeAttachment names its volume and no node reports it in use. Other volumes on the same storage must be unmounted too. It changes nothing.';
  static override examples = [
    {
      description: 'After scaling a workload down',
      command: '<%= config.bin %> wait pvc/jenkins-home --timeout 5m',
    },
  ];
  static override strict = false;
  static override args = { target: Args.string({ description: 'pvc/NAME or pv/NAME.' }) };
  static completion: Completion = { operands: [['PersistentVolumeClaim']] };
  static override flags = { ...waitFlags, ...outputFlag };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Wait);
    await this.withCluster(flags, (session) => wait(session, argv.map(String), writeOptions(flags)));
  }
}

import { notFound } from '../checks/existence.ts';
import { ReleaseWatch } from '../cluster/release-watch.ts';
import { takeSnapshot } from '../cluster/snapshot.ts';
import { until } from '../cluster/until.ts';
import { missingPermissions, permissionToRead } from '../engine/permissions.ts';
import { EXIT, Refusal } from '../model/errors.ts';
import { error, fixLines, type Finding } from '../model/findings.ts';
import { spell, type Ref } from '../model/kinds.ts';
import { all, claimsOfTarget, diskOf, named, type Snapshot } from '../model/snapshot.ts';
import { parseTarget } from '../model/targets.ts';
import { releaseReads } from '../steps/await-release.ts';
import { Progress } from '../ui/progress.ts';
import { interruptibly } from './interruption.ts';
import type { WriteOptions } from './job.ts';
import type { Session } from './session.ts';

async function problems({ cluster }: Session, snapshot: Snapshot, target: Ref): Promise<Finding[]> {
  const unread = snapshot.unreadable
    .filter((kind) => kind === 'PersistentVolume' || kind === 'PersistentVolumeClaim')
    .map((kind) => permissionToRead(kind, snapshot.namespace));
  const findings = [
    ...notFound(snapshot, target),
    ...(await missingPermissions(cluster, [...unread, ...releaseReads(snapshot.namespace)])),
  ];
  const hasVolume = all(snapshot, 'PersistentVolume').length > 0;
  return findings.length > 0 || hasVolume
    ? findings
    : [error('claim-not-bound', spell(target), 'It has no volume to wait for.')];
}

/** A volume's users are in the namespace of its claim. */
async function namespaceOf({ cluster }: Session, target: Ref): Promise<string> {
  const volume = target.namespace
    ? undefined
    : await cluster.get({ kind: 'PersistentVolume', name: target.name });
  return volume?.spec.claimRef?.namespace ?? cluster.namespace;
}

export async function wait(
  session: Session,
  words: string[],
  options: Pick<WriteOptions, 'timeoutMs' | 'confirmedStopped'>,
): Promise<number> {
  const { cluster, terminal } = session;
  const target = parseTarget(
    words,
    ['PersistentVolumeClaim', 'PersistentVolume'],
    cluster.namespace,
    'PersistentVolumeClaim',
  );
  const namespace = await namespaceOf(session, target);
  const snapshot = await takeSnapshot(cluster, { namespace, kinds: ['CSIDriver'], targets: [target] });
  const found = await problems(session, snapshot, target);
  const volumeName = target.namespace ? claimsOfTarget(snapshot, target)[0]?.spec.volumeName : target.name;
  const volume = named(snapshot, 'PersistentVolume', volumeName);
  if (found.length > 0 || !volume) {
    throw new Refusal(
      found.map(({ object, message }) => `${object}: ${message}`).join(' '),
      found.flatMap(fixLines),
    );
  }
  // After a rename, a pod may still hold the volume through the claim that lost it.
  const claims = claimsOfTarget(snapshot, { kind: 'PersistentVolume', name: volume.metadata.name }).map(
    ({ metadata }) => metadata.name,
  );
  const disk = diskOf(snapshot, volume, claims);
  const watch = new ReleaseWatch(cluster, { namespace, claims, confirmedStopped: options.confirmedStopped });
  const progress = new Progress(terminal.err, false);
  const description = `Wait until no pod, attachment or node holds ${spell(volume)}`;
  const onEvent = progress.follow('wait', spell(target), [{ key: 0, description }]);
  onEvent({ type: 'began', step: 0 });
  try {
    await interruptibly((signal) =>
      until({
        ...watch.released([disk]),
        timeoutMs: options.timeoutMs,
        signal,
        onWaiting: (text) => onEvent({ type: 'doing', step: 0, text }),
      }),
    );
    onEvent({ type: 'ended', step: 0 });
  } finally {
    progress.settle('wait');
    progress.stop();
  }
  const [evidence] = watch.settle([disk]);
  await terminal.result({ status: 'released', subject: spell(target), namespace, ...evidence }, (screen) => [
    ...screen.paragraph(`${spell(target)} is released:`),
    ...(evidence?.facts ?? []).flatMap((fact) => screen.paragraph(fact, '  ')),
  ]);
  return EXIT.done;
}

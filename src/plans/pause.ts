import { error, warning } from '../model/findings.ts';
import { valueAt } from '../model/json.ts';
import { address, refOf, spell } from '../model/kinds.ts';
import { argoName, nameSource, type Source } from '../model/marks.ts';
import type { Custom, KubeObject } from '../model/objects.ts';
import { recordToJoin } from '../model/pause.ts';
import type { Stage } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { allSourcesOf, reconcilerOf } from '../model/sources.ts';
import type { Draft } from './draft.ts';

/** Pauses for the length of the operation, and again for the length of its rollback. */
export function pauseUntil(draft: Draft, object: KubeObject, resumeAt: Stage): void {
  const record = recordToJoin(object);
  if (!record) return;
  const pause = { action: 'pause', object: refOf(object) } as const;
  const unpause = { ...pause, action: 'unpause', was: record.was } as const;
  draft.touches(object);
  draft.add('prepare', pause);
  draft.defer(resumeAt, unpause);
  draft.onUndo('prepare', pause, { since: 'stop' });
  draft.revert(unpause);
}

function pauseCommand(source: Source): string {
  const { kind, name, namespace } = source;
  if (kind === 'Application') return shell`argocd app set ${argoName(source)} --sync-policy none`;
  return shell`flux suspend ${kind.toLowerCase()} ${name} ${namespace ? ['-n', namespace] : []}`;
}

/** A parent restores a field that its source sets, as it does `automated`. `suspend` is seldom in the source. */
function parentWouldUnpause(reconciler: Custom): boolean {
  return reconciler.kind === 'Application' || recordToJoin(reconciler)?.was === false;
}

class Pauser {
  readonly reconcilers: Custom[] = [];
  private readonly unseen = new Set<string>();

  constructor(
    private readonly draft: Draft,
    private readonly snapshot: Snapshot,
    private readonly options: PauseOptions,
  ) {}

  pauseSourcesOf(object: KubeObject): void {
    for (const source of allSourcesOf(this.snapshot, object).filter(({ kind }) => kind !== 'Helm')) {
      const reconciler = reconcilerOf(this.snapshot, source);
      if (reconciler) this.pause(reconciler, source);
      else this.reportUnseen(object, source);
    }
  }

  private pause(reconciler: Custom, source: Source): void {
    if (this.reconcilers.includes(reconciler)) return;
    this.reconcilers.push(reconciler);
    if (valueAt(reconciler, ['operation'])) {
      const fix = shell`argocd app wait ${argoName(source)} --operation`;
      this.draft.findings.push(
        error('sync-in-progress', spell(reconciler), 'A sync is running, and pausing does not stop it.', fix),
      );
    }
    if (!recordToJoin(reconciler)) return;
    const generator = reconciler.metadata.ownerReferences?.find(({ kind }) => kind === 'ApplicationSet');
    if (generator) return this.reportGenerated(reconciler, source, generator.name);
    if (parentWouldUnpause(reconciler)) this.pauseSourcesOf(reconciler);
    pauseUntil(this.draft, reconciler, this.options.resumeAt);
  }

  private reportGenerated(application: Custom, source: Source, generator: string): void {
    const ignore = JSON.stringify({
      spec: { ignoreApplicationDifferences: [{ jsonPointers: ['/spec/syncPolicy'] }] },
    });
    const set = address({
      ...application,
      kind: 'ApplicationSet',
      metadata: { ...application.metadata, name: generator },
    });
    const fix = [
      'Have it leave the sync policy alone, then pause:',
      shell`kubectl patch ${set} --type=merge -p ${ignore}`,
      pauseCommand(source),
    ];
    const message = `ApplicationSet ${generator} would turn its automated sync back on.`;
    this.draft.findings.push(error('cannot-pause', spell(application), message, fix));
  }

  private reportUnseen(object: KubeObject, source: Source): void {
    if (this.unseen.has(pauseCommand(source))) return;
    this.unseen.add(pauseCommand(source));
    if (this.options.sourcePaused) {
      this.draft.findings.push(
        warning(
          'source-paused',
          '',
          `You vouch that ${nameSource(source)} is paused. Unpausing it is left to you.`,
        ),
      );
      return;
    }
    const why = this.snapshot.unreadable.some((kind) => kind === source.kind)
      ? 'you may not read it'
      : 'it is not in this cluster';
    const message = `${nameSource(source)} would undo the change, and cannot be paused from here: ${why}.`;
    const fix = ['Pause it, then run again with --source-paused:', pauseCommand(source)];
    this.draft.findings.push(error('cannot-pause', spell(object), message, fix));
  }
}

export interface PauseOptions {
  /** `finish` if the source must change before it may sync again. */
  resumeAt: 'cleanup' | 'finish';
  sourcePaused?: boolean;
}

/** Pauses the Argo CD and Flux objects that would put these objects back, parents first. Returns all that it found. */
export function pauseSources(
  draft: Draft,
  snapshot: Snapshot,
  objects: KubeObject[],
  options: PauseOptions,
): Custom[] {
  const pauser = new Pauser(draft, snapshot, options);
  for (const object of objects) pauser.pauseSourcesOf(object);
  return pauser.reconcilers;
}

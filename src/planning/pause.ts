import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf } from '../kube/objects/kinds.ts';
import type { Custom, KubeObject } from '../kube/objects/types.ts';
import { error, warning } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import { argoName, nameSource, type Source } from '../owners/marks.ts';
import { recordToJoin } from '../owners/pause.ts';
import { allSourcesOf, reconcilerOf } from '../owners/sources.ts';
import type { Stage } from '../plan/plan.ts';
import { valueAt } from '../plumbing/json.ts';
import type { PlanBuilder } from './builder.ts';

/** Pauses for the length of the operation, and again for the length of its rollback. */
export function pauseUntil(builder: PlanBuilder, object: KubeObject, resumeAt: Stage): void {
  const record = recordToJoin(object);
  if (!record) return;
  const pause = { action: 'pause', object: refOf(object) } as const;
  const unpause = { ...pause, action: 'unpause', was: record.was } as const;
  builder.touches(object);
  builder.add('prepare', pause);
  builder.add(resumeAt, unpause);
  builder.addUndo('prepare', pause, { since: 'stop' });
  builder.addUndo('cleanup', unpause);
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
    private readonly builder: PlanBuilder,
    private readonly state: ClusterState,
    private readonly options: PauseOptions,
  ) {}

  pauseSourcesOf(object: KubeObject): void {
    for (const source of allSourcesOf(this.state, object).filter(({ kind }) => kind !== 'Helm')) {
      const reconciler = reconcilerOf(this.state, source);
      if (reconciler) this.pause(reconciler, source);
      else this.reportUnseen(object, source);
    }
  }

  private pause(reconciler: Custom, source: Source): void {
    if (this.reconcilers.includes(reconciler)) return;
    this.reconcilers.push(reconciler);
    if (valueAt(reconciler, ['operation'])) {
      const fix = shell`argocd app wait ${argoName(source)} --operation`;
      this.builder.findings.push(
        error(
          'sync-in-progress',
          kindName(reconciler),
          'A sync is running, and pausing does not stop it.',
          fix,
        ),
      );
    }
    if (!recordToJoin(reconciler)) return;
    const generator = reconciler.metadata.ownerReferences?.find(({ kind }) => kind === 'ApplicationSet');
    if (generator) return this.reportGenerated(reconciler, source, generator.name);
    if (parentWouldUnpause(reconciler)) this.pauseSourcesOf(reconciler);
    pauseUntil(this.builder, reconciler, this.options.resumeAt);
  }

  private reportGenerated(application: Custom, source: Source, generator: string): void {
    const ignore = JSON.stringify({
      spec: { ignoreApplicationDifferences: [{ jsonPointers: ['/spec/syncPolicy'] }] },
    });
    const set = kubectlArgs({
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
    this.builder.findings.push(error('cannot-pause', kindName(application), message, fix));
  }

  private reportUnseen(object: KubeObject, source: Source): void {
    if (this.unseen.has(pauseCommand(source))) return;
    this.unseen.add(pauseCommand(source));
    if (this.options.sourcePaused) {
      this.builder.findings.push(
        warning(
          'source-paused',
          '',
          `You vouch that ${nameSource(source)} is paused. Unpausing it is left to you.`,
        ),
      );
      return;
    }
    const why = this.state.unreadable.some((kind) => kind === source.kind)
      ? 'you may not read it'
      : 'it is not in this cluster';
    const message = `${nameSource(source)} would undo the change, and cannot be paused from here: ${why}.`;
    const fix = ['Pause it, then run again with --source-paused:', pauseCommand(source)];
    this.builder.findings.push(error('cannot-pause', kindName(object), message, fix));
  }
}

export interface PauseOptions {
  /** `finish` if the source must change before it may sync again. */
  resumeAt: 'cleanup' | 'finish';
  sourcePaused?: boolean;
}

/** Pauses the Argo CD and Flux objects that would put these objects back, parents first. Returns all that it found. */
export function pauseSources(
  builder: PlanBuilder,
  state: ClusterState,
  objects: KubeObject[],
  options: PauseOptions,
): Custom[] {
  const pauser = new Pauser(builder, state, options);
  for (const object of objects) pauser.pauseSourcesOf(object);
  return pauser.reconcilers;
}

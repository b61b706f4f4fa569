import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf } from '../kube/objects/kinds.ts';
import type { Custom, KubeObject } from '../kube/objects/types.ts';
import { error, warning, type Finding } from '../messages/findings.ts';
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
  builder.addRollback('prepare', pause, { since: 'stop' });
  builder.addRollback('cleanup', unpause);
}

function pauseCommand(source: Source): string {
  const { kind, name, namespace } = source;
  if (kind === 'Application') return shell`argocd app set ${argoName(source)} --sync-policy none`;
  return shell`flux suspend ${kind.toLowerCase()} ${name} ${namespace ? ['-n', namespace] : []}`;
}

/** A parent reconciler restores any field that its source sets: usually `automated`, but seldom `suspend`. */
function parentWouldUnpause(reconciler: Custom): boolean {
  return reconciler.kind === 'Application' || recordToJoin(reconciler)?.was === false;
}

function syncInProgress(reconciler: Custom, source: Source): Finding {
  const message = 'A sync is running, and pausing does not stop it.';
  const fix = shell`argocd app wait ${argoName(source)} --operation`;
  return error('sync-in-progress', kindName(reconciler), message, fix);
}

function generatedByApplicationSet(application: Custom, source: Source, name: string): Finding {
  const ignore = JSON.stringify({
    spec: { ignoreApplicationDifferences: [{ jsonPointers: ['/spec/syncPolicy'] }] },
  });
  const set = { ...application, kind: 'ApplicationSet', metadata: { ...application.metadata, name } };
  return error(
    'cannot-pause',
    kindName(application),
    `ApplicationSet ${name} would turn its automated sync back on.`,
    [
      'Make the ApplicationSet ignore the sync policy, then pause the Application:',
      shell`kubectl patch ${kubectlArgs(set)} --type=merge -p ${ignore}`,
      pauseCommand(source),
    ],
  );
}

function reconcilerNotFound(state: ClusterState, object: KubeObject, source: Source): Finding {
  const isUnreadable = state.unreadable.some((kind) => kind === source.kind);
  const why = isUnreadable ? 'you may not read it' : 'it is not in this cluster';
  const message = `${nameSource(source)} would undo the change, and cannot be paused from here: ${why}.`;
  const fix = ['Pause it, then run again with --source-paused:', pauseCommand(source)];
  return error('cannot-pause', kindName(object), message, fix);
}

function pausedByUser(source: Source): Finding {
  const message = `You vouch that ${nameSource(source)} is paused. Unpausing it is left to you.`;
  return warning('source-paused', '', message);
}

export interface PauseOptions {
  /** `finish` if the source must change before it may sync again. */
  resumeAt: 'cleanup' | 'finish';
  sourcePaused?: boolean;
}

/** Pauses the Argo CD and Flux objects that would revert changes to `objects`, parents first. Returns all it found. */
export function pauseSources(
  builder: PlanBuilder,
  state: ClusterState,
  objects: KubeObject[],
  { resumeAt, sourcePaused }: PauseOptions,
): Custom[] {
  const reconcilers: Custom[] = [];
  const reported = new Set<string>();

  function pause(reconciler: Custom, source: Source): void {
    if (reconcilers.includes(reconciler)) return;
    reconcilers.push(reconciler);
    if (valueAt(reconciler, ['operation'])) builder.findings.push(syncInProgress(reconciler, source));
    if (!recordToJoin(reconciler)) return;
    const set = reconciler.metadata.ownerReferences?.find(({ kind }) => kind === 'ApplicationSet');
    if (set) return void builder.findings.push(generatedByApplicationSet(reconciler, source, set.name));
    if (parentWouldUnpause(reconciler)) pauseSourcesOf(reconciler);
    pauseUntil(builder, reconciler, resumeAt);
  }

  function pauseSourcesOf(object: KubeObject): void {
    for (const source of allSourcesOf(state, object).filter(({ kind }) => kind !== 'Helm')) {
      const reconciler = reconcilerOf(state, source);
      if (reconciler) pause(reconciler, source);
      else if (!reported.has(pauseCommand(source))) {
        reported.add(pauseCommand(source));
        builder.findings.push(
          sourcePaused ? pausedByUser(source) : reconcilerNotFound(state, object, source),
        );
      }
    }
  }

  for (const object of objects) pauseSourcesOf(object);
  return reconcilers;
}

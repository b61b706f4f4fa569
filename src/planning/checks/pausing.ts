// Why a source cannot be paused from here, and how a person can pause it.
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, ref, type Ref } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { argoName, isPausedByHand, nameSource, type Source } from '../../storage/owners/marks.ts';
import { pauseField } from '../../storage/owners/pause.ts';

function howToPause(source: Source): Advice[] {
  const { kind, name, namespace } = source;
  const there = namespace ? ['-n', namespace] : [];
  if (kind === 'Application') return [shell`argocd app set ${argoName(source)} --sync-policy none`];
  if (kind === 'Bundle') return ['Set spec.paused on its GitRepo or Bundle, in the cluster that runs Fleet.'];
  if (kind === 'Addon')
    return [
      'On every server, create an empty file named after the path that this command prints, plus .skip:',
      shell`kubectl get addon.k3s.cattle.io ${name} ${there} -o ${'jsonpath={.spec.source}'}`,
    ];
  if (kind !== 'ResourceSet') return [shell`flux suspend ${kind.toLowerCase()} ${name} ${there}`];
  const [path, value] = pauseField(source);
  const annotation = `${path.at(-1)}=${String(value)}`;
  return [shell`kubectl annotate ${kubectlArgs(ref(kind, name, namespace))} --overwrite ${annotation}`];
}

function whyNotFound(state: ClusterState, kind: string): string {
  return state.unreadable.some((one) => one === kind) ? 'you may not read it' : 'it is not in this cluster';
}

export function cannotPause(state: ClusterState, object: KubeObject, source: Source): Finding {
  const why = isPausedByHand(source) ? '' : `: ${whyNotFound(state, source.kind)}`;
  const message = `${nameSource(source)} would undo the change, and cannot be paused from here${why}.`;
  const fix = ['Pause it, then run again with --source-paused:', ...howToPause(source)];
  return error('cannot-pause', kindName(object), message, fix);
}

export function vouchedFor(source: Source): Finding {
  const message = `You vouch that ${nameSource(source)} is paused. Unpausing it is left to you.`;
  return warning('source-paused', '', message);
}

export function syncInProgress(application: KubeObject, source: Source): Finding {
  const message = 'A sync is running, and pausing does not stop it.';
  const fix = shell`argocd app wait ${argoName(source)} --operation`;
  return error('sync-in-progress', kindName(application), message, fix);
}

export function stillReconciling(object: KubeObject): Finding {
  const message = 'It is paused, but Flux is still at a reconciliation that began earlier.';
  return error('sync-in-progress', kindName(object), message, [
    'Run this again once that has ended, or with --source-paused if its controller is not running. To see what it does:',
    shell`kubectl describe ${kubectlArgs(object)}`,
  ]);
}

export function setNotFound(state: ClusterState, application: KubeObject, source: Source, set: Ref): Finding {
  const message = `ApplicationSet ${set.name} would turn its automated sync back on, and ${whyNotFound(state, set.kind)}.`;
  return error('cannot-pause', kindName(application), message, [
    "Have /spec/syncPolicy added to the set's ignoreApplicationDifferences. Then pause the Application, and run again:",
    ...howToPause(source),
  ]);
}

export function rollingSync(application: KubeObject, set: Ref): Finding {
  const message = `The RollingSync of ApplicationSet ${set.name} starts its syncs, and no field pauses that.`;
  return error('cannot-pause', kindName(application), message, [
    'Until the operation is done, change spec.strategy.rollingSync.steps so that no step selects this Application.',
    'Or stop the ApplicationSet controller, and run again with --source-paused.',
  ]);
}

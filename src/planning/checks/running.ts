import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf } from '../../kube/objects/kinds.ts';
import { belongsTo, isParked, isUp } from '../../kube/objects/pods.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { isRunning, STOPPED, stoppedReplicas } from '../../kube/objects/workloads.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';

/** Checks that the workload runs. Users take "Nothing to do" to mean that it does, just as they do "Done". */
export function workloadRuns(state: ClusterState, workload: Workload): Finding[] {
  if (isParked(workload.spec.template.spec) || workload.metadata.deletionTimestamp) return [];
  const replicas = stoppedReplicas(workload);
  if (!isRunning(workload)) {
    if (!replicas) return [];
    return [
      error('left-stopped', kindName(workload), 'An operation stopped it, and did not start it again.', [
        'Check that each of its claims is Bound, and then:',
        shell`kubectl scale ${kubectlArgs(workload)} --replicas=${replicas}`,
        shell`kubectl annotate ${kubectlArgs(workload)} ${`${STOPPED}-`}`,
      ]),
    ];
  }
  const runs = all(state, 'Pod').some((pod) => belongsTo(pod, refOf(workload)) && isUp(pod));
  if (runs || state.unreadable.includes('Pod')) return [];
  const message = 'There is nothing left to change, but none of its pods is Ready.';
  const describe = shell`kubectl describe ${kubectlArgs(workload)}`;
  const fix = ['Find out why, and run this again once a pod is Ready:', describe];
  return [error('not-running', kindName(workload), message, fix)];
}

/**
 * The error for a parked Deployment whose StatefulSet was never started, when no journal shows that the migration
 * ended.
 */
export function migrationLeftStopped(deployment: Workload, statefulSet: Workload): Finding {
  const message = `Its migration stopped it and never started ${kindName(statefulSet)}, and the journal is gone.`;
  const fix = 'Follow "Without a journal" in docs/guides/safety.md.';
  return error('left-stopped', kindName(deployment), message, fix);
}

import { error, type Finding } from '../model/findings.ts';
import { address, refOf, spell } from '../model/kinds.ts';
import type { Workload } from '../model/objects.ts';
import { belongsTo, isParked, isReady } from '../model/pods.ts';
import { shell } from '../model/shell.ts';
import { all, type Snapshot } from '../model/snapshot.ts';
import { isRunning, STOPPED, stoppedReplicas } from '../model/workloads.ts';

/** "Nothing to do" says that the application runs, so it needs the same evidence as "Done". */
export function runsAsItShould(snapshot: Snapshot, workload: Workload): Finding[] {
  if (isParked(workload.spec.template.spec) || workload.metadata.deletionTimestamp) return [];
  const owed = stoppedReplicas(workload);
  if (!isRunning(workload)) {
    if (!owed) return [];
    return [
      error('left-stopped', spell(workload), 'An operation stopped it, and did not start it again.', [
        'See that each of its claims is Bound, and then:',
        shell`kubectl scale ${address(workload)} --replicas=${owed}`,
        shell`kubectl annotate ${address(workload)} ${`${STOPPED}-`}`,
      ]),
    ];
  }
  const isUp = all(snapshot, 'Pod').some(
    (pod) => belongsTo(pod, refOf(workload)) && isReady(pod) && !pod.metadata.deletionTimestamp,
  );
  if (isUp || snapshot.unreadable.includes('Pod')) return [];
  const fix = ['Find out why, and run this again once it is:', shell`kubectl describe ${address(workload)}`];
  return [
    error(
      'not-running',
      spell(workload),
      'There is nothing left to change, but none of its pods is Ready.',
      fix,
    ),
  ];
}

/** A Deployment that is parked, and a StatefulSet that was never started, with no record of a migration that ended. */
export function cutShort(deployment: Workload, statefulSet: Workload): Finding {
  const message = `Its migration stopped it and never started ${spell(statefulSet)}, and the journal is gone.`;
  return error('left-stopped', spell(deployment), message, 'Follow "Without a journal" in docs/safety.md.');
}

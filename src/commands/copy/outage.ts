import { isRestart } from '../../engine/plan/intent.ts';
import type { Plan, PlannedStep } from '../../engine/plan/plan.ts';
import { usersOf, diskOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, targetOf, kubectlArgs } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { scalingDeletesClaims } from '../../kube/objects/volumes.ts';
import { error, warning, bySeverity } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { mountOf, PlanBuilder } from '../../planning/builder.ts';
import { addDowntime } from '../../planning/downtime.ts';
import { retainForOutage } from '../../planning/protect.ts';
import { definitionOf } from '../../steps/index.ts';
import { PAUSED } from '../../storage/owners/pause.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import type { Reading } from './sources.ts';
import type { Setting } from './steps.ts';

/** Adds the stop and the start of whatever uses the claims. Returns the workloads that stop. */
export function addOutage({ builder, state, request }: Setting, readings: Reading[]): Workload[] {
  const claims = readings.map(({ claim }) => claim);
  const { stopped } = addDowntime(builder, state, {
    workloads: usersOf(state, claims),
    claims,
    volumes: readings.map(({ volume }) => volume),
    disks: readings.map(({ claim, volume }) =>
      diskOf(state, volume, [claim.metadata.name], { mustBeIdle: true }),
    ),
    bindings: Object.fromEntries(
      readings.map(({ claim, volume }) => [claim.metadata.name, volume.metadata.name]),
    ),
    resumeAt: 'cleanup',
    sourcePaused: request.sourcePaused,
    stopsAllReplicas: request.leaveStopped,
  });
  for (const { claim, volume, replica } of readings) {
    retainForOutage(builder, claim, volume);
    const mount = mountOf(volume, claim, replica.workload);
    builder.mounts.push({ before: mount, after: mount });
  }
  if (request.leaveStopped) for (const workload of stopped) keepStopped(builder, state, workload);
  return stopped;
}

function keepStopped(builder: PlanBuilder, state: ClusterState, workload: Workload): void {
  const object = kindName(workload);
  const { replicas = 1 } = workload.spec;
  // This comes just before the copy gets its name.
  builder.add('cleanup', { action: 'leave-stopped', workload: targetOf(workload), replicas }, { last: true });
  if (scalingDeletesClaims(workload)) {
    const message =
      'Its claim retention policy is whenScaled: Delete, so its claims are not safe at 0 replicas.';
    builder.findings.push(error('left-stopped', object, message, 'Run kubectl storage retain on it first.'));
  }
  const byHelm = allSourcesOf(state, workload).some(({ kind }) => kind === 'Helm');
  const message = `It stays at 0 replicas, where no HorizontalPodAutoscaler scales it.${byHelm ? ' The next upgrade of its Helm release starts it again.' : ''}`;
  builder.findings.push(warning('left-stopped', object, message));
  builder.undoWarnings.push(
    warning(
      'left-stopped',
      object,
      'It starts again. If the application runs on the copy by now, both will run.',
    ),
  );
}

function restartByHand(step: PlannedStep, namespace: string): Advice[] {
  if (step.action === 'start')
    return [shell`kubectl scale ${kubectlArgs(step.workload)} --replicas=${step.replicas}`];
  const commands = definitionOf(step).kubectl(step, namespace);
  // A record that stayed would make the user's next pause look like ours.
  return step.action === 'unpause' && !step.only
    ? [...commands, shell`kubectl annotate ${kubectlArgs(step.object)} ${`${PAUSED}-`}`]
    : commands;
}

/** The plan without its starts. What it pauses stays paused, since that would start the application again. */
export function withoutRestart(plan: Plan): Plan {
  const commands = plan.steps.filter(isRestart).flatMap((step) => restartByHand(step, plan.namespace));
  const checks = plan.steps.flatMap((step): PlannedStep[] =>
    step.action === 'leave-stopped'
      ? [{ action: 'confirm-stopped', stage: 'cleanup', workload: step.workload }]
      : [],
  );
  const paused = plan.steps.flatMap((step) => (step.action === 'unpause' ? kindName(step.object) : []));
  const stays = warning(
    'left-stopped',
    paused.join(', '),
    'It stays paused, since it would start the application again.',
  );
  return {
    ...plan,
    steps: [...plan.steps.filter((step) => !isRestart(step)), ...checks],
    findings: bySeverity([...plan.findings, ...(paused.length > 0 ? [stays] : [])]),
    notes: [
      ...plan.notes,
      ...(commands.length > 0
        ? ['The source is left stopped. To start it again, once nothing runs on the copy:', ...commands]
        : []),
    ],
  };
}

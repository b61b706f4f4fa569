import { createHash } from 'node:crypto';
import { copyableMarks } from '../kube/objects/metadata.ts';
import { PARKING_GATE } from '../kube/objects/pods.ts';
import type { Workload } from '../kube/objects/types.ts';
import { RETAIN_CLAIMS } from '../kube/objects/volumes.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { canonical } from '../lib/json.ts';

/** Changes whenever someone edits the workload, and not when we stop, park or stamp it. */
export function fingerprint({ metadata, spec }: Workload): string {
  const schedulingGates =
    spec.template.spec.schedulingGates?.filter(({ name }) => name !== PARKING_GATE) ?? [];
  const template = { ...spec.template, spec: { ...spec.template.spec, schedulingGates } };
  const content = {
    marks: copyableMarks(metadata),
    spec: { ...spec, template, replicas: null, paused: null },
  };
  return createHash('sha256').update(canonical(content)).digest('hex');
}

/** Ignores a StatefulSet's claim retention policy, which the operation changes before the stop. */
export function fingerprintToStop(workload: Workload): string {
  const policy = workload.kind === 'StatefulSet' && { persistentVolumeClaimRetentionPolicy: RETAIN_CLAIMS };
  return fingerprint({ ...workload, spec: { ...workload.spec, ...policy } });
}

/**
 * How the workload differs from the plan, if it does. The replica count matters only if a replacement was planned
 * from the workload (then there is a fingerprint), or if the count was 0, so that no step restarts it.
 */
export function differenceFromPlan(
  live: Workload,
  planned: { fingerprint?: string; replicas?: number },
): string | undefined {
  if (planned.fingerprint && fingerprintToStop(live) !== planned.fingerprint)
    return 'has been edited since the plan was made';
  const { replicas } = live.spec;
  const isScaled = isRunning(live) && planned.replicas !== undefined && replicas !== planned.replicas;
  return isScaled && (planned.fingerprint || planned.replicas === 0)
    ? `has been scaled from ${planned.replicas} to ${replicas} since the plan was made`
    : undefined;
}

export const PLAN_AGAIN =
  'Roll back, which keeps the change. Then run the command again, so that the new plan includes it.';
export const RESUME_TO_REPLAN = 'Resume to plan again with the change.';

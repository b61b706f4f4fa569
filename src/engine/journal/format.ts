import * as z from 'zod/mini';
import { STAGES, type Direction, type PublicPlan } from '../plan/plan.ts';
import { requestSchema } from '../plan/request.ts';
import { SEVERITIES } from '../../lib/findings.ts';
import type { Script, Command } from '../../lib/shell.ts';
import { estimateSchema, copyResultSchema } from '../../steps/copying/protocol.ts';
import { stepSchemaWith } from '../../steps/index.ts';
import { anyTarget, name, workloadTarget } from '../../storage/fields.ts';
import { protectionSchema } from '../../storage/protection.ts';
import type { Holder } from './holder.ts';
import { upgradedAdvice, upgradedFix } from './upgrade-advice.ts';

/** Raise this, and extend upgrade.ts, for any stored field that an older version of the plugin cannot safely ignore. */
export const FORMAT_VERSION = 4;

const stage = z.enum(STAGES);
const phase = z.optional(z.int().check(z.gte(0)));
const script: z.ZodMiniType<Script> = z.object({
  script: z.array(z.lazy(() => z.union([z.string(), command]))),
});
const command: z.ZodMiniType<Command> = z.union([
  script,
  z.object({
    program: z.string(),
    args: z.array(z.union([z.string(), script])),
    comment: z.optional(z.string()),
    isRepeat: z.optional(z.boolean()),
  }),
]);
const advice = z.union([command, z.pipe(z.string(), z.transform(upgradedAdvice))]);
const finding = z.object({
  id: z.string(),
  severity: z.enum(SEVERITIES),
  object: z.string(),
  message: z.string(),
  fix: z.pipe(z.transform(upgradedFix), z.array(advice)),
});
const mount = z.object({
  workload: z.optional(z.string()),
  claim: z.optional(z.string()),
  volume: z.string(),
  policy: z.string(),
  size: z.string(),
});

export const planSchema: z.ZodMiniType<PublicPlan> = z.object({
  request: requestSchema,
  subject: anyTarget,
  namespace: name,
  title: z.string(),
  findings: z.array(finding),
  locks: z.array(workloadTarget),
  steps: z.array(stepSchemaWith({ stage, phase })),
  undo: z.array(stepSchemaWith({ stage, phase, since: z.optional(stage), before: z.optional(stage) })),
  handBack: z.array(anyTarget),
  mounts: z.array(z.object({ before: mount, after: mount, undone: z.optional(mount) })),
  notes: z.array(advice),
  undoWarnings: z.array(finding),
});

const runSchema = z.object({
  action: z.enum(['run', 'resume', 'rollback', 'finish', 'abandon']),
  user: z.string(),
  host: z.string(),
  startedAt: z.string(),
  endedAt: z.optional(z.string()),
  /** Absent for a run that is going on, or was killed. */
  outcome: z.optional(z.enum(['done', 'failed', 'interrupted'])),
  error: z.optional(z.string()),
  confirmedStopped: z.array(z.string()),
  /** The id of the saved plan that the run applied. */
  savedPlan: z.optional(z.string()),
});
export type Run = z.infer<typeof runSchema>;

const RUN_ACTIONS = {
  forward: 'resume',
  rollback: 'rollback',
  finish: 'finish',
  abandon: 'abandon',
} as const;

export function newRun(
  { user, host }: Holder,
  { fresh, direction }: { fresh: boolean; direction: Direction },
  { confirmedStopped, savedPlan }: Pick<Run, 'confirmedStopped' | 'savedPlan'>,
): Run {
  const action = fresh ? 'run' : RUN_ACTIONS[direction];
  return { action, user, host, startedAt: new Date().toISOString(), confirmedStopped, savedPlan };
}

export const progressSchema = z.object({
  /** Tells this operation from an earlier one whose journal had the same name. */
  id: z.string(),
  /**
   * The number of the current run. Run 1 made the plan, so it is trusted more than later runs, which read the stored
   * plan.
   */
  epoch: z.int().check(z.gte(1)),
  state: z.enum(['open', 'parked', 'completed', 'rolled-back', 'abandoned']),
  /** The furthest stage entered. Absent until the journal's Secret is stored; nothing is changed before that. */
  reached: z.optional(stage),
  /** The furthest stage that a rollback has entered. Once set, the operation cannot go forward again. */
  undoReached: z.optional(stage),
  sightings: z.array(
    z.object({
      name: z.string(),
      namespace: z.optional(z.string()),
      uid: z.string(),
      node: z.string(),
      claims: z.array(z.string()),
      workload: z.optional(z.string()),
      stopped: z.boolean(),
      settled: z.optional(z.boolean()),
    }),
  ),
  evidence: z.array(z.object({ volume: z.string(), at: z.string(), facts: z.array(z.string()) })),
  downtimes: z.array(z.object({ from: z.string(), to: z.optional(z.string()), phase })),
  /** The latest `--max-downtime` that the operation was given. */
  maxDowntimeMs: z.optional(z.number()),
  /** By claim: what its latest first pass expected of the final pass. */
  estimates: z.optional(z.record(name, estimateSchema)),
  /** By source: how a `copy` has verified it. */
  verified: z.optional(
    z.record(z.string(), z.extend(copyResultSchema, { claim: z.string(), to: z.optional(z.string()) })),
  ),
  /** The fingerprint of the replacement workload, taken after it started. */
  fingerprint: z.optional(z.string()),
  /** The real names of the plan's placeholders. */
  names: z.optional(z.record(z.string(), name)),
  /** By StatefulSet: what was changed to protect its claims and is not yet restored. */
  protection: z.optional(z.record(name, protectionSchema)),
  /** By `Deployment/web`: the replica count to restore, for a stopped workload that has no annotation with it. */
  owed: z.optional(z.record(z.string(), z.number())),
  /** The same for the workloads that a `copy` leaves stopped. It lasts through the last stage, as `owed` does not. */
  leftStopped: z.optional(z.record(z.string(), z.number())),
  /**
   * New names for the plan's volumes and claims, by old name. They come from later operations whose journals have been
   * deleted.
   */
  followed: z.optional(
    z.object({ volumes: z.optional(z.record(name, name)), claims: z.optional(z.record(name, name)) }),
  ),
  /** The name of the Secret with manifests that have changed since the plan was made. */
  revision: z.optional(name),
  /** What a rollback has left for `finish`. */
  deferred: z.optional(z.object({ steps: z.array(stepSchemaWith({ stage })), next: z.array(advice) })),
  /** An application may have served on a volume that a rollback would take from its claim. */
  served: z.optional(z.boolean()),
  /**
   * The user has agreed to roll back without the data written to the new volume. A resumed rollback does not ask again.
   */
  discardsWrites: z.optional(z.boolean()),
  /** The labels given with `--label`. */
  labels: z.optional(z.record(z.string(), z.string())),
  runs: z.array(runSchema),
});
export type Progress = z.infer<typeof progressSchema>;

/** Whether the operation has been rolled back, and still keeps something parked or paused. */
export function rollbackAwaitsFinish({ state, undoReached, deferred }: Progress): boolean {
  return state === 'rolled-back' && deferred !== undefined && undoReached !== 'finish';
}

/** Whether the operation has stopped the application, and has not yet seen it start. */
export function isDown({ downtimes }: Progress): boolean {
  return downtimes.some(({ to }) => to === undefined);
}

/**
 * The length of the latest downtime, up to now if it has not ended. For a rolling move, the longest downtime of any
 * replica; once a rollback has begun, only the rollback's downtimes count.
 */
export function downtimeMs({ downtimes, runs }: Progress): number | undefined {
  const turnedAt = runs.find(({ action }) => action === 'rollback')?.startedAt ?? '';
  const phases = downtimes.filter(({ phase, from }) => phase !== undefined && from >= turnedAt);
  const lengths = (phases.length > 0 ? phases : downtimes.slice(-1)).map(
    ({ from, to }) => (to ? Date.parse(to) : Date.now()) - Date.parse(from),
  );
  return lengths.length > 0 ? Math.max(...lengths) : undefined;
}

import * as z from 'zod/mini';
import { parseDuration } from '../../lib/duration.ts';
import { sameJson } from '../../lib/json.ts';

/** What the user asked for. The journal keeps it to recognise a repeated command. Each operation adds its fields. */
export const requestSchema = z.looseObject({
  command: z.string(),
  /** `--max-downtime`, as it was typed. */
  maxDowntime: z.optional(z.string()),
});
export type Request = z.infer<typeof requestSchema>;

/** The value of `--max-downtime` that lifts the limit. 0 is a limit, which no outage keeps. */
export const NO_LIMIT = 'none';

/** The request's `--max-downtime` in milliseconds, or Infinity. */
export function maxDowntimeOf({ maxDowntime }: Pick<Request, 'maxDowntime'>): number {
  return maxDowntime === undefined || maxDowntime === NO_LIMIT ? Infinity : parseDuration(maxDowntime);
}

/** Whether `request` continues the operation that `begun` began. It may set another limit to the downtime. */
export function isSameRequest(begun: object, request: object): boolean {
  return sameJson({ ...begun, maxDowntime: null }, { ...request, maxDowntime: null });
}

/** The options of every command that stops a workload. */
export const stoppingOptions = {
  /** The user vouches that an Argo CD or Flux that we cannot see is paused. */
  sourcePaused: z.optional(z.boolean()),
};

export const STOPPING_FLAGS = { sourcePaused: 'source-paused' };

/** The value of `--snapshot`; empty for the default class. */
export const snapshotClass = z.optional(z.string());

export function snapshotArgs(className: string): string[] {
  return [className ? `--snapshot=${className}` : '--snapshot'];
}

import * as z from 'zod/mini';

/** What the user asked for. The journal keeps it to recognise a repeated command. Each operation adds its fields. */
export const requestSchema = z.looseObject({ command: z.string() });
export type Request = z.infer<typeof requestSchema>;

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

import * as z from 'zod/mini';
import { WRITABLE_MODES } from './volumes.ts';
import { anyTarget, name } from './fields.ts';

/** Of every command that stops a workload. */
const stoppingOptions = {
  /** The user vouches that an Argo CD or Flux that we cannot see is paused. */
  sourcePaused: z.optional(z.boolean()),
};

/** The class of `--snapshot`; empty for the default one. */
const snapshot = z.optional(z.string());

const migrateRequest = z.object({
  command: z.literal('migrate'),
  deployment: name,
  ...stoppingOptions,
  snapshot,
  claims: z.optional(z.enum(['rename', 'keep'])),
  keepClaims: z.optional(z.array(z.string())),
  name: z.optional(z.string()),
  templates: z.optional(z.record(z.string(), z.string())),
  service: z.optional(z.string()),
  podManagementPolicy: z.optional(z.enum(['OrderedReady', 'Parallel'])),
  otherReplicas: z.optional(z.enum(['empty', 'clone'])),
  restoreReclaimPolicy: z.optional(z.boolean()),
  /** Whether the StatefulSet came from `--to`. The manifests may hold secrets, so they are not part of this. */
  fromManifests: z.optional(z.boolean()),
});

const moveRequest = z.object({
  command: z.literal('move'),
  target: anyTarget,
  ...stoppingOptions,
  snapshot,
  className: name,
  size: z.optional(z.string()),
  accessMode: z.optional(z.enum(Object.values(WRITABLE_MODES))),
  image: z.optional(z.string()),
});

const renameRequest = z.object({
  command: z.literal('rename'),
  claim: name,
  to: name,
  /** Absent within the namespace. */
  toNamespace: z.optional(name),
  replace: z.optional(z.boolean()),
  ...stoppingOptions,
  snapshot,
});

const rebindRequest = z.object({
  command: z.literal('rebind'),
  volume: name,
  claim: name,
  replace: z.optional(z.boolean()),
  ...stoppingOptions,
});

const resizeRequest = z.object({
  command: z.literal('resize'),
  target: anyTarget,
  size: z.string(),
  template: z.optional(z.string()),
  sourcePaused: z.optional(z.boolean()),
});

const retainRequest = z.object({
  command: z.literal('retain'),
  targets: z.array(anyTarget),
  goal: z.enum(['Retain', 'Delete', 'undo']),
});

/** What the user asked for. The journal keeps it, to know the same command again and to plan anew from it. */
export const requestSchema = z.discriminatedUnion('command', [
  migrateRequest,
  moveRequest,
  rebindRequest,
  renameRequest,
  resizeRequest,
  retainRequest,
]);
export type Request = z.infer<typeof requestSchema>;
export type RequestFor<Command extends Request['command']> = Extract<Request, { command: Command }>;

import type { RunResult } from '../engine/engine.ts';
import type { Itinerary } from '../engine/outline.ts';
import type { RunOptions } from '../engine/pass.ts';
import type { Finding } from '../model/findings.ts';
import type { Plan } from '../model/plan.ts';

/** One operation, planned and checked, that awaits the user's yes. */
export interface Job {
  title: string;
  itinerary: Itinerary;
  findings: Finding[];
  /** The manifests that it would create. */
  objects: Plan['objects'];
  /** What it adds to each of them. */
  labels?: Record<string, string>;
  /** Absent if there is nothing to do. */
  run?: (options: RunOptions) => Promise<RunResult>;
}

/** The flags of every command that writes. */
export interface WriteOptions {
  dryRun?: 'client' | 'server';
  yes?: boolean;
  timeoutMs: number;
  confirmedStopped: string[];
  labels?: Record<string, string>;
  rollbackOnFailure?: boolean;
  parallel?: number;
  keepGoing?: boolean;
}

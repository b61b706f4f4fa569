import type { Kind } from './kinds.ts';
import type { Snapshot } from './snapshot.ts';

/** The storage of one namespace or of all, with only the fields that `audit` looks at. */
export interface Inventory extends Pick<Snapshot, 'objects' | 'unreadable'> {
  /** All namespaces if absent. Volumes, classes and nodes are always the whole cluster's. */
  namespace?: string;
}

/** What may start a pod on a claim. */
export const USER_KINDS = [
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'Job',
  'CronJob',
] as const satisfies Kind[];

// What the trial and the final pass of a move by snapshot share: a claim that is made from a snapshot, and mounted.
import * as z from 'zod/mini';
import { type Ref, type Permission, kindName } from '../../kube/objects/kinds.ts';
import { Failure } from '../../lib/errors.ts';
import { setAt } from '../../lib/json.ts';
import type { Advice } from '../../lib/shell.ts';
import { awaitSnapshot } from '../await-snapshot.ts';
import { creationOf, ensureExists, awaitBound } from '../create.ts';
import { watching, type StepContext } from '../step.ts';
import { tryMount } from '../try-mount.ts';
import { podTarget, claimTarget } from '../../storage/fields.ts';
import { RESUME_TO_REPLAN } from '../../storage/fingerprint.ts';
import { assertFilledFromSource } from './origin.ts';

export const restoringFields = {
  pod: podTarget,
  /** The application's claim, and the temporary claim that is made from its snapshot. */
  from: claimTarget,
  to: claimTarget,
  /** The keys of the manifests of the pod, the snapshot and the temporary claim. */
  manifest: z.string(),
  snapshotManifest: z.string(),
  claimManifest: z.string(),
};
type Restoring = z.infer<z.ZodMiniObject<typeof restoringFields>>;

export function restoringCommands(
  { to, pod, manifest }: Restoring,
  snapshot: Ref,
  namespace: string,
): Advice[] {
  return [
    creationOf(snapshot),
    ...awaitSnapshot.kubectl({ action: 'await-snapshot', snapshot: snapshot.name }, namespace),
    creationOf(to),
    ...tryMount.kubectl({ action: 'try-mount', pod, manifest, remark: '' }, namespace),
  ];
}

export function restoringReads(namespace: string): Permission[] {
  return [
    ...watching(['VolumeSnapshot', 'PersistentVolumeClaim', 'Pod', 'ResourceQuota'], namespace),
    ...watching(['Node']),
  ];
}

/** Waits until the snapshot is ready. Fails if another of its name takes its place. */
export async function awaitUsable(snapshot: Ref, context: StepContext): Promise<void> {
  const uid = (await context.cluster.get(snapshot))?.metadata.uid;
  await awaitSnapshot.run({ action: 'await-snapshot', snapshot: snapshot.name, uid }, context);
}

/** Creates the temporary claim, and waits until the driver has made it a volume from this very snapshot. */
export async function restoreInto(
  { to, claimManifest }: Restoring,
  snapshot: Ref,
  context: StepContext,
): Promise<void> {
  const planned = structuredClone(context.manifests.all[claimManifest]);
  if (planned)
    setAt((context.manifests.all[claimManifest] = planned), ['spec', 'dataSource', 'name'], snapshot.name);
  await ensureExists({ action: 'create', object: to, manifest: claimManifest, replaces: true }, context);
  if ((await context.cluster.get(to))?.spec.dataSource?.name !== snapshot.name)
    throw new Failure(`${kindName(to)} was made from an earlier snapshot than ${kindName(snapshot)}.`, [
      RESUME_TO_REPLAN,
    ]);
  await awaitBound(to, context);
  await assertFilledFromSource(to, context);
}

export function mountRestored({ pod, manifest, to }: Restoring, context: StepContext): Promise<void> {
  return tryMount.run({ action: 'try-mount', pod, manifest, remark: kindName(to) }, context);
}

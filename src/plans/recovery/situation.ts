import type { Finding } from '../../model/findings.ts';
import { ref, refKey, type Kind, type Ref } from '../../model/kinds.ts';
import { distinctBy } from '../../model/lists.ts';
import type { Marks } from '../../model/marks.ts';
import type { ObjectsByKind } from '../../model/objects.ts';
import { claimIn, volumeIn } from '../../model/outcome.ts';
import { isPlaceholder } from '../../model/placeholders.ts';
import type { Plan, PlannedStep, PublicPlan, Stage } from '../../model/plan.ts';
import type { Protection } from '../../model/protection.ts';
import { named, type Snapshot } from '../../model/snapshot.ts';
import type { Stamp } from '../../model/stamp.ts';

/** What a resume or a rollback is planned from: the operation's intent, how far it got, and the cluster today. */
export interface Situation {
  plan: Plan;
  snapshot: Snapshot;
  stamp: Stamp;
  undoing: boolean;
  /** The furthest stage that the operation has entered, and the furthest in the direction that it now takes. */
  reached: Stage;
  entered: Stage | undefined;
  /** False for the first run of a rollback, if the operation had got to its end. */
  isOpen: boolean;
  /** These three are as in the journal's progress. */
  owed: Record<string, number>;
  protection: Record<string, Protection>;
  labels: Marks['labels'];
}

/** The steps of one run, in the making. */
export interface Revision {
  steps: PlannedStep[];
  findings: Finding[];
  locks: PublicPlan['locks'];
  owed: Situation['owed'];
}

/** The object of that name, terminating or not. Of another namespace, a snapshot holds only claims. */
export function lookUpIn<K extends Kind>(
  snapshot: Snapshot,
  { kind, namespace, name }: Ref<K>,
): ObjectsByKind[K] | undefined {
  if (namespace === undefined || namespace === snapshot.namespace) return named(snapshot, kind, name);
  return snapshot.claimsElsewhere?.find(
    (claim) => claim.kind === kind && claim.metadata.name === name && claim.metadata.namespace === namespace,
  ) as ObjectsByKind[K] | undefined;
}

/** The same, unless it is being deleted. */
export function living<K extends Kind>(snapshot: Snapshot, target: Ref<K>): ObjectsByKind[K] | undefined {
  const object = lookUpIn(snapshot, target);
  return object?.metadata.deletionTimestamp ? undefined : object;
}

/** What the snapshot of a situation must hold the volumes of. */
export function storageTargets(plan: PublicPlan): Ref[] {
  const mounts = plan.mounts.flatMap(({ before, after }) => [before, after]);
  const targets = [
    ...mounts
      .map((mount) => ref('PersistentVolume', volumeIn(mount)))
      .filter(({ name }) => !isPlaceholder(name)),
    ...mounts.flatMap((mount) => claimIn(mount, plan.namespace) ?? []),
    ...plan.steps.flatMap((step) =>
      step.action === 'create' && step.object.kind !== 'Service' ? [step.object] : [],
    ),
    // A migration's Deployment is gone, and asking for its volumes would list all that the cluster has.
    ...(plan.request.command === 'migrate' ? [] : plan.locks),
  ];
  return distinctBy(targets, refKey);
}

import { notFound, upgradeCameFirst } from '../checks/existence.ts';
import { checkMigration } from '../checks/migration.ts';
import { quotaShortfall } from '../checks/quota.ts';
import { scales } from '../model/autoscalers.ts';
import { ref, refOf, spell } from '../model/kinds.ts';
import {
  filterMarks,
  HELM_NAMESPACE,
  HELM_RELEASE,
  INSTANCE,
  isGitOpsMark,
  MANAGED_BY,
} from '../model/marks.ts';
import type { Claim, Deployment, KubeObject } from '../model/objects.ts';
import type { Plan } from '../model/plan.ts';
import { isParked } from '../model/pods.ts';
import { workloadKey } from '../model/release.ts';
import { shell } from '../model/shell.ts';
import { all, diskOf, named, volumeOf, type Snapshot } from '../model/snapshot.ts';
import { allSourcesOf } from '../model/sources.ts';
import { wasMadeFor } from '../model/stamp.ts';
import { isShared } from '../model/volumes.ts';
import { planAdoption } from './adoption.ts';
import { autoscalersOf } from './autoscalers.ts';
import { planConversion, type Conversion } from './conversion.ts';
import { Draft } from './draft.ts';
import { addMigrationSteps, type Migration } from './migration-steps.ts';
import type { RequestFor } from '../model/request.ts';
import { successorOf } from './transfer.ts';

export interface MigrateInputs {
  /** What `--to` named. */
  manifests?: KubeObject[];
  /** Claims that other plans of the same command create, which share the quota. */
  plannedClaims?: Claim[];
}

/** Marked so that Helm adopts it, and so that Argo CD and Flux do not prune it before it is in Git. */
function forItsOwner<T extends KubeObject>(
  object: T,
  deployment: Deployment,
  snapshot: Snapshot,
  generated: boolean,
): T {
  const sources = allSourcesOf(snapshot, deployment);
  const isArgoTracked = sources.some(({ kind }) => kind === 'Application');
  const marks = filterMarks(
    object.metadata,
    (key) => !generated || !(isGitOpsMark(key) || (isArgoTracked && key === INSTANCE)),
  );
  const release = sources.find(({ kind }) => kind === 'Helm');
  if (release) {
    marks.labels = { ...marks.labels, [MANAGED_BY]: 'Helm' };
    marks.annotations = {
      ...marks.annotations,
      [HELM_RELEASE]: release.name,
      [HELM_NAMESPACE]: release.namespace ?? snapshot.namespace,
    };
  }
  return { ...object, metadata: { name: object.metadata.name, namespace: snapshot.namespace, ...marks } };
}

function convert(
  snapshot: Snapshot,
  deployment: Deployment,
  request: RequestFor<'migrate'>,
  manifests?: KubeObject[],
): Conversion {
  const input = {
    deployment,
    existingClaims: all(snapshot, 'PersistentVolumeClaim'),
    services: all(snapshot, 'Service'),
    autoscalers: autoscalersOf(snapshot, deployment),
  };
  const conversion = manifests ? planAdoption(input, manifests, request) : planConversion(input, request);
  const { statefulSet, service } = conversion;
  // A chart leaves the count out when an autoscaler sets it, and the application should come back at full strength.
  const isAutoscaled = manifests?.some((object) => scales(object, refOf(statefulSet)));
  const replicas =
    deployment.spec.replicas === 0 || isAutoscaled ? deployment.spec.replicas : statefulSet.spec.replicas;
  return {
    ...conversion,
    statefulSet: forItsOwner(
      { ...statefulSet, spec: { ...statefulSet.spec, replicas } },
      deployment,
      snapshot,
      !manifests,
    ),
    service: service && forItsOwner(service, deployment, snapshot, !manifests),
  };
}

function describeMigration(
  snapshot: Snapshot,
  deployment: Deployment,
  request: RequestFor<'migrate'>,
  inputs: MigrateInputs,
): Migration {
  const conversion = convert(snapshot, deployment, request, inputs.manifests);
  const { statefulSet } = conversion;
  const moves = conversion.claims.flatMap(({ claim, newName, template }) => {
    const volume = volumeOf(snapshot, claim);
    if (!volume) return [];
    const successor =
      newName === claim.metadata.name ? undefined : successorOf(snapshot, claim, volume, newName);
    const onlyPodsOf =
      isShared(claim) && !successor
        ? [deployment, statefulSet].map((workload) => workloadKey(refOf(workload)))
        : undefined;
    return {
      claim,
      volume,
      template,
      successor,
      disk: { ...diskOf(snapshot, volume, [claim.metadata.name, newName]), onlyPodsOf },
    };
  });
  const successors = moves.flatMap(({ successor }) => successor ?? []);
  return {
    ...conversion,
    deployment,
    request,
    moves,
    sources: allSourcesOf(snapshot, deployment),
    autoscalers: autoscalersOf(snapshot, deployment),
    shortfall:
      successors.length > 0
        ? quotaShortfall(snapshot, [...(inputs.plannedClaims ?? []), ...successors])
        : undefined,
  };
}

export function planMigrate(
  snapshot: Snapshot,
  request: RequestFor<'migrate'>,
  inputs: MigrateInputs = {},
): Plan {
  const subject = ref('Deployment', request.deployment, snapshot.namespace);
  const draft = new Draft(request, subject, snapshot.namespace);
  const deployment = named(snapshot, 'Deployment', subject.name);
  const isRetired =
    !deployment || deployment.metadata.deletionTimestamp || isParked(deployment.spec.template.spec);
  const successor = isRetired
    ? all(snapshot, 'StatefulSet').find((statefulSet) => wasMadeFor(statefulSet, subject))
    : undefined;
  if (successor) {
    draft.notes.push(`${spell(subject)} has been migrated to ${spell(successor)}.`);
    if (deployment)
      draft.notes.push(
        'It stays parked until its source has changed. Then:',
        shell`kubectl storage finish ${spell(subject)} -n ${snapshot.namespace}`,
      );
  } else if (!deployment) {
    const stranded = upgradeCameFirst(snapshot, subject.name);
    draft.findings.push(...(stranded.length > 0 ? stranded : notFound(snapshot, subject)));
  } else {
    const migration = describeMigration(snapshot, deployment, request, inputs);
    draft.findings.push(...migration.findings, ...checkMigration(snapshot, migration));
    addMigrationSteps(draft, snapshot, migration);
    return draft.build(`Migrate ${spell(subject)} to ${spell(migration.statefulSet)}`);
  }
  return draft.build(`Migrate ${spell(subject)}`);
}

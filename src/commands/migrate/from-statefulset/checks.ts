import type { Draft } from '../draft.ts';
import type { MigrateRequest } from '../request.ts';
import { maxReplicas } from '../../../kube/objects/autoscalers.ts';
import type { ClusterState } from '../../../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef } from '../../../kube/objects/kinds.ts';
import { didYouMean, isDnsLabel, isObjectName, statefulSetNameProblem } from '../../../kube/objects/names.ts';
import { claimsOf } from '../../../kube/objects/pods.ts';
import { serviceSelects } from '../../../kube/objects/selectors.ts';
import { isStatefulSet, podSpecOfReplica, templateNamesOf } from '../../../kube/objects/statefulsets.ts';
import type { Service, Workload } from '../../../kube/objects/types.ts';
import { firstOrdinal } from '../../../kube/objects/volumes.ts';
import { error, type Finding, warning } from '../../../lib/findings.ts';
import { autoscalersOf } from '../../../planning/autoscalers.ts';
import { losesPod, subPathsOnIdentity } from '../../../planning/conversion/checks.ts';
import { wasMigratedFrom } from '../../../storage/migrated.ts';
import { howToScaleToOne } from './claims.ts';

const POD_NAME = 'statefulset.kubernetes.io/pod-name';

interface Case extends Draft {
  original: Workload;
  request: MigrateRequest;
}

function firstPodName(workload: Workload): string | undefined {
  return isStatefulSet(workload) ? `${workload.metadata.name}-${firstOrdinal(workload)}` : undefined;
}

function optionsApply(_: ClusterState, { original, replacement, request }: Case): Finding[] {
  const { volumes = [] } = podSpecOfReplica(original, 0);
  const known = request.fromManifests
    ? volumes.filter(({ persistentVolumeClaim }) => persistentVolumeClaim).map(({ name }) => name)
    : templateNamesOf(original);
  // If the same command is run again after the rename, `--template OLD=NEW` finds only NEW. That is not an error.
  const isDone = (name: string): boolean =>
    sameRef(refOf(original), refOf(replacement)) && known.includes(name);
  const given = [
    ...Object.entries(request.templates ?? {}).flatMap(([old, fresh]) =>
      isDone(fresh) ? [] : [['--template', old]],
    ),
    ...(wasMigratedFrom(original, refOf(original)) ? [] : (request.leave ?? []))
      .filter((name) => !name.startsWith('pvc/'))
      .map((name) => ['--leave', name]),
  ];
  return given.flatMap(([flag, name = '']) => {
    if (known.includes(name)) return [];
    const fix =
      didYouMean(name, known) ??
      (known.length > 0 ? `Name one of: ${known.join(', ')}.` : `It has none; leave ${flag} out.`);
    return error(
      'option-unmatched',
      kindName(original),
      `${flag} names ${name}, which is none of its ${isStatefulSet(original) ? 'claim templates' : 'volumes with a claim'}.`,
      fix,
    );
  });
}

function namesValid(_: ClusterState, { replacement }: Case): Finding[] {
  const { name } = replacement.metadata;
  const problem = isStatefulSet(replacement)
    ? statefulSetNameProblem(name)
    : !isObjectName(name) && 'must consist of lower-case letters, digits, inner hyphens and dots';
  const volumes = podSpecOfReplica(replacement, 0).volumes?.map((volume) => volume.name) ?? [];
  const invalid = (message: string, flag: string): Finding =>
    error('name-invalid', kindName(replacement), message, `Choose another with ${flag}.`);
  return [
    ...(problem ? [invalid(`The name ${problem}.`, '--name')] : []),
    ...templateNamesOf(replacement).flatMap((template) => {
      const isTaken = volumes.indexOf(template) !== volumes.lastIndexOf(template);
      if (isDnsLabel(template) && !isTaken) return [];
      const why = isTaken ? 'another volume of the pod has it' : 'it is not a valid volume name';
      return invalid(`A template cannot be named ${template}: ${why}.`, '--template OLD=NEW');
    }),
  ];
}

function hasData(_: ClusterState, { original, replacement }: Case): Finding[] {
  if (claimsOf(podSpecOfReplica(original, 0)).length > 0 || sameRef(refOf(original), refOf(replacement)))
    return [];
  const message = 'Its pod mounts no PersistentVolumeClaim, so there is no data to carry over.';
  return [error('no-claims', kindName(original), message, 'Create the new workload, and delete this one.')];
}

function ordinalsStay(_: ClusterState, { original, replacement }: Case): Finding[] {
  if (!isStatefulSet(replacement) || firstOrdinal(replacement) === firstOrdinal(original)) return [];
  const message = `Its replicas begin at ${firstOrdinal(replacement)}, and the data at ${firstOrdinal(original)}. Each volume keeps its ordinal.`;
  return [error('first-ordinal', kindName(replacement), message, 'Give both the same spec.ordinals.start.')];
}

function deploymentHasOneReplica(state: ClusterState, { original, replacement }: Case): Finding[] {
  if (!isStatefulSet(original) || isStatefulSet(replacement)) return [];
  const replicas = original.spec.replicas ?? 1;
  const scaler = autoscalersOf(state, original).find((one) => maxReplicas(one) > 1);
  const why = "A Deployment's replicas all mount the same claims, so they cannot each have their own data.";
  if (replicas > 1)
    return [
      error(
        'several-replicas',
        kindName(original),
        `It has ${replicas} replicas. ${why}`,
        howToScaleToOne(original),
      ),
    ];
  if (scaler)
    return [
      error(
        'several-replicas',
        kindName(scaler),
        `It may add replicas. ${why}`,
        'Delete it, or limit it to one replica.',
      ),
    ];
  const message =
    'A StatefulSet never has two pods at once. A Deployment keeps that only in a rollout: when its pod is evicted or deleted, or its node is lost, the next one starts while the old one may still write. Scaled up, its replicas share the claim.';
  const fix =
    'Make sure that the application locks its data, or give the claim the access mode ReadWriteOncePod.';
  return [warning('protection-given-up', kindName(replacement), message, fix)];
}

/**
 * Refuses to rename a pod whose subPath contains the pod's name. The data is in the folder with the old name, and the
 * renamed pod would start in an empty one.
 */
function foldersLeftBehind(original: Workload, replacement: Workload): Finding[] {
  const foldersOf = (workload: Workload): Finding[] =>
    subPathsOnIdentity(podSpecOfReplica(workload, firstOrdinal(original)), /^metadata\.name$/);
  if (foldersOf(replacement).length === 0) return [];
  const fix = `First name the folder without the pod's name, such as ${original.metadata.name}-$(INDEX) with INDEX from the label apps.kubernetes.io/pod-index.`;
  return foldersOf(original).map(({ object, message }) => error('sub-path', object, message, fix));
}

function identityChanges(_: ClusterState, { original, replacement }: Case): Finding[] {
  const before = firstPodName(original);
  const after = firstPodName(replacement);
  if (before === after) return [];
  const message = after
    ? `Its pods get other hostnames and DNS names: ${before} becomes ${after}. Programs that keep their peers' names, or key their data on their own, may not find it.`
    : `Its pod, now ${before}, gets a new hostname at each start, and no DNS name. Some programs key their data on that.`;
  return [
    warning('hostname', kindName(original), message, 'Check that the application does not depend on it.'),
    ...foldersLeftBehind(original, replacement),
  ];
}

export function leftAsTheyAre(
  _: ClusterState,
  { leftBehind, replacement }: Pick<Draft, 'leftBehind' | 'replacement'>,
): Finding[] {
  const message = `${kindName(replacement)} does not use it. It is kept as it is, with its data.`;
  return leftBehind.map((claim) => warning('claim-left-behind', kindName(claim), message));
}

/** `services` have the selectors that they will have when the new pod starts. */
export function servicesFollow(services: Service[], original: Workload, replacement: Workload): Finding[] {
  const selectsPodOf = (service: Service, workload: Workload): boolean => {
    const name = service.spec.selector?.[POD_NAME] ?? '';
    const isOwn = isStatefulSet(workload) && name.replace(/-\d+$/, '') === workload.metadata.name;
    return serviceSelects(service, {
      ...workload.spec.template.metadata?.labels,
      ...(isOwn && { [POD_NAME]: name }),
    });
  };
  return services
    .filter((one) => selectsPodOf(one, original) && !selectsPodOf(one, replacement))
    .map(losesPod);
}

export function checkDraft(state: ClusterState, migration: Case): Finding[] {
  return [
    optionsApply,
    namesValid,
    hasData,
    ordinalsStay,
    deploymentHasOneReplica,
    identityChanges,
    leftAsTheyAre,
  ].flatMap((check) => check(state, migration));
}

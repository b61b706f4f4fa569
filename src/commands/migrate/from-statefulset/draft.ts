import { chosenFrom } from '../choice.ts';
import type { Draft } from '../draft.ts';
import { serviceFor } from '../from-manifests.ts';
import type { MigrateRequest } from '../request.ts';
import { all, type ClusterState, named } from '../../../kube/objects/cluster-state.ts';
import { kindName } from '../../../kube/objects/kinds.ts';
import { isStatefulSet } from '../../../kube/objects/statefulsets.ts';
import type { KubeObject, Service, StatefulSet, Workload } from '../../../kube/objects/types.ts';
import { error, type Finding, info, warning } from '../../../lib/findings.ts';
import { headlessService } from '../../../storage/manifests/statefulsets.ts';
import { checkDraft } from './checks.ts';
import { mapClaims } from './claims.ts';
import { derivedFrom } from './replacement.ts';

export function keepsReplicas(original: Workload, given: Workload): Finding[] {
  const today = original.spec.replicas ?? 1;
  const { replicas: wanted = today } = given.spec;
  const message = `It keeps today's replica count, ${today}. The next upgrade or sync sets it to ${wanted}.`;
  return today === wanted ? [] : [info('application-changes', kindName(given), message)];
}

/** Findings for the settings in the manifests that the migration overrides: the replica count and the strategy. */
function overruled(original: StatefulSet, given: Workload): Finding[] {
  if (isStatefulSet(given)) return keepsReplicas(original, given);
  const wanted = given.spec.replicas ?? original.spec.replicas ?? 1;
  const object = kindName(given);
  if (wanted > 1) {
    const message = `The manifests give it ${wanted} replicas, which would all mount the same claims.`;
    return [error('several-replicas', object, message, 'Render it with one replica.')];
  }
  const message =
    'It is created with the Recreate strategy. The manifests have RollingUpdate, with which a rollout starts a second pod on the volume.';
  return given.spec.strategy?.type === 'Recreate'
    ? []
    : [
        warning(
          'strategy-differs',
          object,
          message,
          'Set strategy.type to Recreate there, before the next upgrade or sync.',
        ),
      ];
}

function serviceOf(
  state: ClusterState,
  replacement: Workload,
  request: MigrateRequest,
  manifests?: KubeObject[],
): Service | undefined {
  if (!isStatefulSet(replacement)) return undefined;
  if (manifests) return serviceFor(replacement, all(state, 'Service'), manifests);
  return request.service && !named(state, 'Service', request.service)
    ? headlessService(replacement, request.service)
    : undefined;
}

export function draftFromStatefulSet(
  state: ClusterState,
  original: StatefulSet,
  request: MigrateRequest,
  manifests?: KubeObject[],
): Draft {
  const given = manifests ? chosenFrom(manifests, state, original, request) : derivedFrom(original, request);
  const strategy = !isStatefulSet(given) && { strategy: { type: 'Recreate' } };
  const replacement = {
    ...given,
    spec: { ...given.spec, replicas: original.spec.replicas, ...strategy },
  } as Workload;
  const mapped = mapClaims(state, original, replacement, request);
  const draft = { ...mapped, replacement, service: serviceOf(state, replacement, request, manifests) };
  const findings = [
    ...(manifests ? overruled(original, given) : []),
    ...checkDraft(state, { ...draft, original, request }),
    ...mapped.findings,
  ];
  return { ...draft, findings };
}

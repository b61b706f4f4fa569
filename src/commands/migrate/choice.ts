import { type ClusterState, named } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { KubeObject, Workload } from '../../kube/objects/types.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import { UsageError } from '../../lib/errors.ts';
import { type Sign, selectsSamePods, LIKELY_SIGNS, runsSameProgram } from './heirs.ts';
import { placed } from './manifests.ts';
import { placesOf } from './places.ts';
import type { MigrateRequest } from './request.ts';

const KIND_NAMES = { deployment: 'Deployment', statefulset: 'StatefulSet' };

/**
 * Picks the replacement from the manifests. Unless it has the expected name, a workload that already exists in the
 * cluster is assumed to be another part of the application.
 */
export function chosenFrom(
  manifests: KubeObject[],
  state: ClusterState,
  original: Workload,
  { name, kind }: Pick<MigrateRequest, 'name' | 'kind'>,
): Workload {
  const candidates = manifests
    .filter(isWorkload)
    .filter((workload) => (kind ?? workload.kind.toLowerCase()) === workload.kind.toLowerCase());
  if (candidates.length === 0) {
    const wanted = kind ? KIND_NAMES[kind] : 'StatefulSet or Deployment';
    throw new UsageError(`The manifests given to --to hold no ${wanted}.`, [
      'Render the version of the chart that has one.',
    ]);
  }
  const isFresh = (one: Workload): boolean => !named(state, refOf(one).kind, one.metadata.name);
  const hasClaims = (one: Workload): boolean => placesOf(one, 0).length > 0;
  const having = (sign: Sign, some: Workload[]): Workload[] => some.filter((one) => sign(original, one));
  const byName = candidates.filter(({ metadata }) => metadata.name === (name ?? original.metadata.name));
  const fresh = candidates.filter(isFresh);
  const withClaims = fresh.filter(hasClaims);
  const byOtherSigns = [
    ...[selectsSamePods, ...LIKELY_SIGNS].map((sign) => having(sign, withClaims)),
    having(selectsSamePods, fresh),
    // The user has named the workload, and so says that something here replaces it.
    withClaims,
    // An upgrade may have created it already. The checks then say how to give it the data.
    ...[selectsSamePods, runsSameProgram].map((sign) => having(sign, candidates.filter(isStatefulSet))),
    candidates,
  ];
  const ways = [
    byName,
    // A folder may hold the Deployment beside the StatefulSet that was made from it.
    byName.filter(isStatefulSet).filter(isFresh),
    byName.filter((one) => one.kind === original.kind),
    ...(name ? [] : byOtherSigns),
  ];
  const chosen = ways.find(({ length }) => length === 1)?.[0];
  if (chosen) return placed(chosen, state.namespace);
  throw new UsageError(`It is not clear which workload of --to replaces ${kindName(original)}.`, [
    `Pick one with --name: ${candidates.map(({ metadata }) => metadata.name).join(', ')}.`,
  ]);
}

// The changes that the API server will refuse, because a field cannot be updated.
import type { Release } from '../migrate/release.ts';
import { type ClusterState, named, all } from '../../kube/objects/cluster-state.ts';
import { withoutDefaults } from '../../kube/objects/defaults.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { isStatefulSet, immutableChanges } from '../../kube/objects/statefulsets.ts';
import type { Claim, KubeObject, Workload, StatefulSet, Service } from '../../kube/objects/types.ts';
import { classOfClaim, BETA_CLASS, requestOf, sizeOfClaim } from '../../kube/objects/volumes.ts';
import { valueAt, sameJson } from '../../lib/json.ts';
import { allSourcesOf, forcesReplacement } from '../../storage/owners/sources.ts';

export interface Rejection {
  live: KubeObject;
  wanted: KubeObject;
  fields: string[];
  /** Its source deletes the object and creates it again, so the change goes through. */
  isForced: boolean;
}

const FIXED_IN_CLAIM = [
  'accessModes',
  'storageClassName',
  'volumeMode',
  'volumeName',
  'selector',
  'dataSource',
];

/** Whether the claim can grow in place. A class that we may not read is taken to allow it. */
function canGrow(state: ClusterState, claim: Claim): boolean {
  const storageClass = named(state, 'StorageClass', classOfClaim(claim));
  return state.unreadable.includes('StorageClass') || storageClass?.allowVolumeExpansion === true;
}

function fieldsOfClaim(release: Release, live: Claim, wanted: Claim): string[] {
  const previous = release.oldVersionOf(live);
  const changed = FIXED_IN_CLAIM.filter((field) => {
    const [now, next, last] = [live, wanted, previous].map((one) => valueAt(one, ['spec', field]));
    // A field that the last manifest had and the new one lacks is removed, and that is a change too.
    if (next === undefined) return last !== undefined && now !== undefined && now !== 'Filesystem';
    const bare = (value: unknown): unknown => withoutDefaults({ spec: { [field]: value } });
    return !sameJson(bare(now), bare(next));
  });
  const beta = wanted.metadata.annotations?.[BETA_CLASS];
  if (beta !== undefined && beta !== live.metadata.annotations?.[BETA_CLASS]) changed.push(BETA_CLASS);
  const [now, next, capacity] = [requestOf(live), requestOf(wanted), sizeOfClaim(live)].map(quantity) as [
    number,
    number,
    number,
  ];
  // A request that was raised and never met may be lowered again, down to just above the capacity.
  const isRefused = next < now ? next <= capacity : next > now && !canGrow(release.state, live);
  return isRefused ? [...changed, 'size'] : changed;
}

function fieldsOfWorkload(live: Workload, wanted: Workload): string[] {
  if (isStatefulSet(live))
    // Kubernetes has allowed a new revisionHistoryLimit since 1.31.
    return immutableChanges(live, wanted as StatefulSet).filter((field) => field !== 'revisionHistoryLimit');
  const [now, next] = [live, wanted].map(({ spec }) => withoutDefaults(spec.selector));
  return live.kind === 'CronJob' || sameJson(now, next) ? [] : ['selector'];
}

function fieldsOfService(live: Service, wanted: Service): string[] {
  const [now, next] = [live.spec.clusterIP, wanted.spec.clusterIP];
  return now && next && now !== next ? ['clusterIP'] : [];
}

export function rejectionsIn(release: Release): Rejection[] {
  const { state } = release;
  const compare = <T extends KubeObject>(
    objects: T[],
    fieldsOf: (live: T, wanted: T) => string[],
  ): Rejection[] =>
    objects.flatMap((live) => {
      const wanted = release.newVersionOf(live);
      const fields = wanted ? fieldsOf(live, wanted) : [];
      if (!wanted || fields.length === 0) return [];
      const isForced = allSourcesOf(state, live).some((source) => forcesReplacement(state, source, wanted));
      return { live, wanted, fields, isForced };
    });
  return [
    ...compare(all(state, 'PersistentVolumeClaim'), (live, wanted) => fieldsOfClaim(release, live, wanted)),
    ...compare(release.withParked, fieldsOfWorkload),
    ...compare(all(state, 'Service'), fieldsOfService),
  ];
}

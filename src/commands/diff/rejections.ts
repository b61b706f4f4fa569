// The changes that the API server will refuse, because a field cannot be updated.
import type { Release } from '../migrate/release.ts';
import { servicesToReplace } from '../migrate/services.ts';
import { storageChange } from '../migrate/storage-change.ts';
import { all } from '../../kube/objects/cluster-state.ts';
import { immutableServiceChanges } from '../../kube/objects/services.ts';
import { immutableChanges } from '../../kube/objects/statefulsets.ts';
import type { Claim, KubeObject, Workload, Service } from '../../kube/objects/types.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import type { Advice } from '../../lib/shell.ts';
import { allSourcesOf, forcesReplacement } from '../../storage/owners/sources.ts';

export interface Rejection {
  live: KubeObject;
  /** A sentence on what cannot be changed. */
  cause: string;
  /** The way past it, where that is not a migration. */
  fix?: Advice[];
  /** The workloads whose migration gets past it. Any one of them will do. */
  curedBy: Workload[];
  /** Its source deletes the object and creates it again, so the change goes through. */
  isForced: boolean;
}

type Found = Omit<Rejection, 'live' | 'isForced'> | undefined;

function ofFields(fields: string[], curedBy: Workload[]): Found {
  return fields.length > 0
    ? { cause: `Kubernetes would reject the change of its ${fields.join(', ')}.`, curedBy }
    : undefined;
}

export function rejectionsIn(release: Release): Rejection[] {
  const { state } = release;
  const compare = <T extends KubeObject>(objects: T[], judge: (live: T, wanted: T) => Found): Rejection[] =>
    objects.flatMap((live) => {
      const wanted = release.newVersionOf(live);
      const found = wanted && judge(live, wanted);
      if (!found) return [];
      const isForced = allSourcesOf(state, live).some((source) => forcesReplacement(state, source, wanted));
      return { ...found, live, isForced };
    });
  const ofClaim = (live: Claim, wanted: Claim): Found => {
    const change = storageChange(state, live, wanted, 'itself');
    return change?.effect === 'rejected'
      ? { cause: change.message, fix: change.fix, curedBy: [] }
      : undefined;
  };
  // Kubernetes has allowed a new revisionHistoryLimit since 1.31.
  const ofWorkload = (live: Workload, wanted: Workload): Found =>
    ofFields(
      live.kind === 'CronJob'
        ? []
        : immutableChanges(live, wanted).filter((field) => field !== 'revisionHistoryLimit'),
      isWorkload(live) ? [live] : [],
    );
  const ofService = (live: Service, wanted: Service): Found => {
    const isBehind = (old: Workload): boolean => {
      const heir = release.heirOf(old);
      return (
        isWorkload(old) && heir !== undefined && servicesToReplace(state, [wanted], old, heir).length > 0
      );
    };
    return ofFields(immutableServiceChanges(live, wanted), release.workloads.filter(isBehind));
  };
  return [
    ...compare(all(state, 'PersistentVolumeClaim'), ofClaim),
    ...compare(release.withParked, ofWorkload),
    ...compare(all(state, 'Service'), ofService),
  ];
}

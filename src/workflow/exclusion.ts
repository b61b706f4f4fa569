// What `--exclude` keeps out of a batch.
import { parseTargets } from '../cli/targets.ts';
import type { Journal } from '../engine/journal/read.ts';
import { claimIn } from '../engine/plan/outcome.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { kindName, type Ref } from '../kube/objects/kinds.ts';
import { didYouMean } from '../kube/objects/names.ts';
import { Refusal } from '../lib/errors.ts';

const EXCLUDABLE = ['PersistentVolumeClaim', 'Deployment', 'StatefulSet', 'Namespace'] as const;

export type IsExcluded = (object: Ref) => boolean;

/**
 * `namespace` is undefined with `-A`, where a name counts in every namespace. A name that does not exist is refused:
 * after a typo, the batch would stop the very workload that the user meant to spare.
 */
export async function readExclusions(
  cluster: Cluster,
  namespace: string | undefined,
  values: string[] = [],
): Promise<IsExcluded> {
  const words = values
    .flatMap((value) => value.split(','))
    .map((word) => word.replace(/^ns\//, 'namespace/'));
  const excluded = words.flatMap((word) => parseTargets([word], EXCLUDABLE, cluster.namespace));
  for (const kind of new Set(excluded.map((one) => one.kind))) {
    const scope = { namespace: kind === 'Namespace' ? undefined : namespace, metadataOnly: true };
    const names = (await ignoreStatus([403], cluster.list(kind, scope)))?.map(
      ({ metadata }) => metadata.name,
    );
    const missing = names && excluded.find((one) => one.kind === kind && !names.includes(one.name));
    if (missing)
      throw new Refusal(
        `There is no ${kindName(missing)}${scope.namespace ? ` in namespace ${scope.namespace}` : ''} to exclude. Nothing was changed.`,
        [didYouMean(missing.name, names) ?? 'Correct --exclude, or leave it out.'],
      );
  }
  return (object) =>
    excluded.some(({ kind, name }) =>
      kind === 'Namespace' ? name === object.namespace : kind === object.kind && name === object.name,
    );
}

/** Whether continuing the operation would touch something that is excluded. */
export function touchesExcluded({ plan }: Journal, isExcluded: IsExcluded): boolean {
  const claims = plan.mounts.flatMap(({ before }) => claimIn(before, plan.namespace) ?? []);
  return [plan.subject, ...plan.locks, ...claims].some(isExcluded);
}

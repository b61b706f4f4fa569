import { valueAt } from '../../lib/json.ts';
import { sum } from '../../lib/lists.ts';
import { quantity } from './quantity.ts';
import type { PodSpec } from './types.ts';

/** Returns how much is used of a quota's resource, such as `requests.storage`. */
export type Usage = (resource: string) => number;

export function usageOfPods(pods: PodSpec[]): Usage {
  return (resource) => {
    if (resource === 'pods' || resource === 'count/pods') return pods.length;
    const [, field = 'requests', name = resource] = /^(requests|limits)\.(.+)$/.exec(resource) ?? [];
    const amountOf = (container: object): number =>
      quantity(
        [field, 'limits']
          .map((key) => valueAt(container, ['resources', key, name]) as string | undefined)
          .find(Boolean),
      );
    return sum(
      pods.map(({ containers, initContainers = [] }) => {
        const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always');
        return Math.max(sum([...containers, ...sidecars].map(amountOf)), ...initContainers.map(amountOf));
      }),
    );
  };
}

/** Compares in thousandths, as Kubernetes does. In floating point, 100m + 200m would exceed 300m. */
export function isAbove(amount: number, limit: number): boolean {
  return Math.round(amount * 1000) > Math.round(limit * 1000);
}

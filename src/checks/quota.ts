import { error, type Finding } from '../model/findings.ts';
import { valueAt } from '../model/json.ts';
import { address, spell } from '../model/kinds.ts';
import type { Claim, PodSpec } from '../model/objects.ts';
import { quantity } from '../model/quantity.ts';
import { shell } from '../model/shell.ts';
import { all, type Snapshot } from '../model/snapshot.ts';
import { requestOf } from '../model/volumes.ts';

/** How much of a quota's resource, given its name, something takes. */
type Usage = (resource: string) => number;

function sum(amounts: number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

/** In thousandths, as Kubernetes counts: in floating point, 100m and 200m are more than 300m. */
function isAbove(amount: number, limit: number): boolean {
  return Math.round(amount * 1000) > Math.round(limit * 1000);
}

function usageOfClaims(claims: Claim[]): Usage {
  return (resource) => {
    const [, className, plain = resource] =
      /^(.+)\.storageclass\.storage\.k8s\.io\/(.+)$/.exec(resource) ?? [];
    const counted = claims.filter(
      ({ spec }) => className === undefined || spec.storageClassName === className,
    );
    if (plain === 'requests.storage') return sum(counted.map((claim) => quantity(requestOf(claim))));
    return plain === 'persistentvolumeclaims' || plain === 'count/persistentvolumeclaims'
      ? counted.length
      : 0;
  };
}

function usageOfPods(pods: PodSpec[]): Usage {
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

function exceeded(
  snapshot: Snapshot,
  added: Usage,
  freed: Usage,
): { quota: string; why: string; fix: string[] } | undefined {
  for (const quota of all(snapshot, 'ResourceQuota').filter(
    ({ spec }) => !spec.scopes && !spec.scopeSelector,
  )) {
    for (const [resource, hard] of Object.entries(quota.status?.hard ?? {})) {
      const used = quota.status?.used?.[resource] ?? '0';
      if (
        added(resource) > 0 &&
        isAbove(quantity(used) - freed(resource) + added(resource), quantity(hard))
      ) {
        const why = `${spell(quota)} allows ${hard} of ${resource}, with ${used} used`;
        return { quota: spell(quota), why, fix: ['Raise it:', shell`kubectl edit ${address(quota)}`] };
      }
    }
  }
  return undefined;
}

/** Why the namespace has no room for these claims once `replaced` are gone, if it has none. */
export function quotaShortfall(
  snapshot: Snapshot,
  claims: Claim[],
  replaced: Claim[] = [],
): string | undefined {
  return exceeded(snapshot, usageOfClaims(claims), usageOfClaims(replaced))?.why;
}

/** The same for claims that grow. An update is judged only on what it adds, so their number does not count. */
export function growthShortfall(snapshot: Snapshot, grown: Claim[], claims: Claim[]): string | undefined {
  const [after, before] = [usageOfClaims(grown), usageOfClaims(claims)];
  const growth: Usage = (resource) => after(resource) - before(resource);
  return exceeded(snapshot, growth, () => 0)?.why;
}

/** Judged net of the old pods, which are gone before the new ones are created. */
export function podsFitQuota(snapshot: Snapshot, pods: PodSpec[], replaced: PodSpec[]): Finding[] {
  const excess = exceeded(snapshot, usageOfPods(pods), usageOfPods(replaced));
  return excess
    ? [
        error(
          'quota',
          excess.quota,
          `The new pod does not fit, even with the old one gone: ${excess.why}.`,
          excess.fix,
        ),
      ]
    : [];
}

export function withinLimitRange(snapshot: Snapshot, claim: Claim): Finding[] {
  const size = quantity(requestOf(claim));
  return all(snapshot, 'LimitRange').flatMap((range) =>
    range.spec.limits
      .filter(({ type }) => type === 'PersistentVolumeClaim')
      .filter(
        ({ min, max }) =>
          size < quantity(min?.storage) || (max?.storage !== undefined && size > quantity(max.storage)),
      )
      .map(({ min, max }) => {
        const message = `It would ask for ${requestOf(claim)}, and ${spell(range)} allows ${min?.storage ?? '0'} to ${max?.storage ?? 'any size'}.`;
        return error('limit-range', spell(claim), message, [
          'Widen the range:',
          shell`kubectl edit ${address(range)}`,
        ]);
      }),
  );
}

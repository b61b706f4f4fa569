import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, PodSpec } from '../../kube/objects/types.ts';
import { isAbove, type Usage, usageOfPods } from '../../kube/objects/usage.ts';
import { classOfClaim, requestOf } from '../../kube/objects/volumes.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { sum } from '../../lib/lists.ts';
import { shell, type Advice } from '../../lib/shell.ts';

function usageOfClaims(claims: Claim[]): Usage {
  return (resource) => {
    const [, className, plain = resource] =
      /^(.+)\.storageclass\.storage\.k8s\.io\/(.+)$/.exec(resource) ?? [];
    const counted = claims.filter((claim) => className === undefined || classOfClaim(claim) === className);
    if (plain === 'requests.storage') return sum(counted.map((claim) => quantity(requestOf(claim))));
    return plain === 'persistentvolumeclaims' || plain === 'count/persistentvolumeclaims'
      ? counted.length
      : 0;
  };
}

function exceeded(
  state: ClusterState,
  added: Usage,
  freed: Usage,
): { quota: string; why: string; fix: Advice[] } | undefined {
  for (const quota of all(state, 'ResourceQuota').filter(({ spec }) => !spec.scopes && !spec.scopeSelector)) {
    for (const [resource, hard] of Object.entries(quota.status?.hard ?? {})) {
      const used = quota.status?.used?.[resource] ?? '0';
      const total = quantity(used) - freed(resource) + added(resource);
      if (added(resource) > 0 && isAbove(total, quantity(hard))) {
        const why = `${kindName(quota)} allows ${hard} of ${resource}, with ${used} used`;
        return { quota: kindName(quota), why, fix: ['Raise it:', shell`kubectl edit ${kubectlArgs(quota)}`] };
      }
    }
  }
  return undefined;
}

/** Why the quota has no room for these claims once `replaced` are deleted; undefined if there is room. */
export function quotaShortfall(
  state: ClusterState,
  claims: Claim[],
  replaced: Claim[] = [],
): string | undefined {
  return exceeded(state, usageOfClaims(claims), usageOfClaims(replaced))?.why;
}

/** Why the namespace has no room for these claims to grow. Quota judges an update only on what it adds. */
export function growthShortfall(state: ClusterState, grown: Claim[], claims: Claim[]): string | undefined {
  const after = usageOfClaims(grown);
  const before = usageOfClaims(claims);
  const growth: Usage = (resource) => after(resource) - before(resource);
  return exceeded(state, growth, () => 0)?.why;
}

/** The `replaced` pods are subtracted, since they are gone before the new ones are created. */
export function podsFitQuota(state: ClusterState, pods: PodSpec[], replaced: PodSpec[]): Finding[] {
  const excess = exceeded(state, usageOfPods(pods), usageOfPods(replaced));
  if (!excess) return [];
  const message = `The new pod does not fit, even with the old one gone: ${excess.why}.`;
  return [error('quota', excess.quota, message, excess.fix)];
}

export function withinLimitRange(state: ClusterState, claim: Claim): Finding[] {
  const size = quantity(requestOf(claim));
  return all(state, 'LimitRange').flatMap((range) =>
    range.spec.limits
      .filter(({ type }) => type === 'PersistentVolumeClaim')
      .filter(
        ({ min, max }) =>
          size < quantity(min?.storage) || (max?.storage !== undefined && size > quantity(max.storage)),
      )
      .map(({ min, max }) => {
        const message = `It would ask for ${requestOf(claim)}, and ${kindName(range)} allows ${min?.storage ?? '0'} to ${max?.storage ?? 'any size'}.`;
        const fix = ['Widen the range:', shell`kubectl edit ${kubectlArgs(range)}`];
        return error('limit-range', kindName(claim), message, fix);
      }),
  );
}

import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { claimTemplateNamed } from '../../kube/objects/statefulsets.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { error, type Finding, info, warning } from '../../lib/findings.ts';
import { groupBy } from '../../lib/lists.ts';
import type { Draft } from './draft.ts';
import { renderedClaim } from './manifests.ts';
import { storageChange } from './storage-change.ts';

// The migration itself changes no size or class, since a rollback could not take that back.

function ofPlainClaims(state: ClusterState, { claims }: Draft, manifests: KubeObject[]): Finding[] {
  return claims.flatMap(({ claim, template, newName }) => {
    const wanted = template ? undefined : renderedClaim(manifests, state.namespace, newName);
    const becomes = newName === claim.metadata.name ? 'itself' : 'renamed';
    const change = wanted && storageChange(state, claim, wanted, becomes);
    if (!change) return [];
    return change.effect === 'grown'
      ? info('application-changes', kindName(claim), change.message)
      : error('claim-differs', kindName(claim), change.message, change.fix);
  });
}

/** One finding for all the replicas' claims that differ in the same way. */
function ofTemplates(state: ClusterState, { claims, replacement }: Draft): Finding[] {
  const changes = claims.flatMap(({ claim, template, newName }) => {
    const wanted = template ? claimTemplateNamed(replacement, template) : undefined;
    return (wanted && storageChange(state, claim, wanted, 'template', newName)) ?? [];
  });
  return [...groupBy(changes, ({ message }) => [message])].map(([message, alike]) => {
    const commands = alike.flatMap(({ command }) => command ?? []);
    const fix =
      commands.length > 0
        ? ['Once the migration and the upgrade or sync are over:', ...commands]
        : alike[0].fix;
    return warning('claim-differs', kindName(replacement), message, fix);
  });
}

/** Reports the claims whose size, class or access mode is not what the manifests ask for. */
export function checkStorage(state: ClusterState, draft: Draft, manifests: KubeObject[]): Finding[] {
  return [...ofPlainClaims(state, draft, manifests), ...ofTemplates(state, draft)];
}

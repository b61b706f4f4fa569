import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { filterMarks } from '../../kube/objects/metadata.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, KubeObject, Volume, Workload } from '../../kube/objects/types.ts';
import { capacityOf, requestOf, withRequest } from '../../kube/objects/volumes.ts';
import type { ClaimMapping } from '../../planning/conversion/types.ts';
import { successorOf } from '../../planning/transfer.ts';
import { standingInFor } from '../../storage/manifests/claims.ts';
import { placed, renderedClaim } from './manifests.ts';
import { markedForSource, withMarksOf } from './marks.ts';

// The claim that a migration creates for a volume whose claim is renamed.

interface Sides {
  original: Workload;
  replacement: Workload;
  manifests?: KubeObject[];
}

/**
 * The manifest's claim, for the volume of `plain`. An apply cannot change its immutable fields, so they are the
 * manifest's. It asks for no more than the volume has, and the apply grows it if the manifest does.
 */
function asRendered(rendered: Claim, plain: Claim, volume: Volume): Claim {
  const asked = quantity(requestOf(rendered));
  const size = asked > 0 && asked <= quantity(capacityOf(volume)) ? requestOf(rendered) : requestOf(plain);
  const { accessModes, selector } = rendered.spec;
  const spec = { ...plain.spec, ...(accessModes && { accessModes }), ...(selector && { selector }) };
  const claim = standingInFor(rendered, withRequest({ ...rendered, spec }, size));
  return withMarksOf(claim, plain, () => true);
}

/** A claim of a template has the selector labels of its StatefulSet. */
function withSelectorLabels(claim: Claim, { original, replacement }: Sides): Claim {
  const own = filterMarks(claim.metadata, (key) => !(key in (original.spec.selector.matchLabels ?? {})));
  const labels = { ...own.labels, ...replacement.spec.selector.matchLabels };
  return { ...claim, metadata: { ...claim.metadata, labels } };
}

/** A claim that the source has, or is to have, gets the labels and annotations by which the source adopts it. */
export function successorFor(
  state: ClusterState,
  { claim, template, newName }: ClaimMapping,
  volume: Volume,
  sides: Sides,
): { successor: Claim; isAdopted?: boolean } {
  const { original, manifests } = sides;
  const plain = successorOf(state, claim, volume, newName);
  if (template) return { successor: isStatefulSet(original) ? withSelectorLabels(plain, sides) : plain };
  if (!manifests) return { successor: markedForSource(plain, original, state, true) };
  const rendered = renderedClaim(manifests, state.namespace, newName);
  if (!rendered) return { successor: plain };
  const successor = asRendered(placed(rendered, state.namespace), plain, volume);
  return { successor: markedForSource(successor, original, state, false), isAdopted: true };
}

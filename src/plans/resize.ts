import { notFound } from '../checks/existence.ts';
import { checkResize, claimChoice, templateChoice } from '../checks/resize.ts';

import { warning, type Finding } from '../model/findings.ts';
import { refOf, spell } from '../model/kinds.ts';
import type { Claim, ClaimTemplate, StatefulSet } from '../model/objects.ts';
import type { Plan } from '../model/plan.ts';
import { hasMounted } from '../model/pods.ts';
import { quantity } from '../model/quantity.ts';
import { all, claimsOfTarget, named, volumeOf, type Snapshot } from '../model/snapshot.ts';
import {
  capacityOf,
  requestOf,
  scalingDeletesClaims,
  templateClaims,
  withRequest,
} from '../model/volumes.ts';
import { autoscalersOf, pauseKeda } from './autoscalers.ts';
import { replaceClaimTemplates } from './claim-templates.ts';
import { Draft, editOf } from './draft.ts';
import { pauseSources } from './pause.ts';
import type { RequestFor } from '../model/request.ts';
import { usersOf } from './restart.ts';
import { askSourceToFollow, sourcesBehind } from './source-change.ts';

interface Scope {
  claims: Claim[];
  statefulSet?: StatefulSet;
  template?: ClaimTemplate;
}

export interface Resize extends Scope {
  request: RequestFor<'resize'>;
  /** The claims that do not have the size yet, and those of them that do not ask for it yet. */
  short: Claim[];
  growing: Claim[];
  /** The StatefulSet, if its template has another size. */
  outgrown?: StatefulSet;
}

function scopeOf(
  snapshot: Snapshot,
  { target, template: wanted, size }: RequestFor<'resize'>,
): Scope | Finding {
  const statefulSet = target.kind === 'StatefulSet' ? named(snapshot, target.kind, target.name) : undefined;
  const templates = statefulSet?.spec.volumeClaimTemplates ?? [];
  if (statefulSet && (templates.length > 0 || wanted !== undefined)) {
    const [template, ...others] = templates.filter(
      ({ metadata }) => (wanted ?? metadata?.name) === metadata?.name,
    );
    if (!template || others.length > 0) return templateChoice(statefulSet, wanted);
    const claims = templateClaims(statefulSet, all(snapshot, 'PersistentVolumeClaim'))
      .filter((one) => one.template === template.metadata?.name)
      .toSorted((a, b) => a.ordinal - b.ordinal);
    return { statefulSet, template, claims: claims.map(({ claim }) => claim) };
  }
  const claims = claimsOfTarget(snapshot, target);
  return claims.length === 1 ? { claims } : claimChoice(target, claims, size);
}

/** Its disk has grown, and no pod has it mounted: there is nothing to do or to wait for. */
function awaitsMount(snapshot: Snapshot, claim: Claim): boolean {
  const volume = volumeOf(snapshot, claim);
  const hasGrown = volume !== undefined && quantity(capacityOf(volume)) >= quantity(requestOf(claim));
  return hasGrown && !all(snapshot, 'Pod').some((pod) => hasMounted(pod, claim.metadata.name));
}

function describeResize(snapshot: Snapshot, scope: Scope, request: RequestFor<'resize'>): Resize {
  const size = quantity(request.size);
  const asksForOther = (claim: Claim | ClaimTemplate): boolean => quantity(requestOf(claim)) !== size;
  const short = scope.claims.filter(
    (claim) =>
      quantity(claim.status?.capacity?.storage) < size &&
      (asksForOther(claim) || !awaitsMount(snapshot, claim)),
  );
  const outgrown = scope.template && asksForOther(scope.template) ? scope.statefulSet : undefined;
  return { ...scope, request, short, growing: short.filter(asksForOther), outgrown };
}

/** No rollback undoes these steps, so they come after all else that is prepared. */
function growClaims(draft: Draft, { growing, request: { size } }: Resize): void {
  for (const claim of growing) {
    const edit = editOf(claim, `Grow ${spell(claim)} from ${requestOf(claim)} to ${size}`, [
      [['spec', 'resources', 'requests', 'storage'], size],
    ]);
    draft.touches(claim);
    if (edit) draft.add('prepare', edit);
  }
}

/** First in its stage: whoever has to scale down for the driver does so while the claims are still kept. */
function awaitCapacity(draft: Draft, snapshot: Snapshot, { short, outgrown, request }: Resize): void {
  if (short.length === 0) return;
  const users = usersOf(snapshot, short).map((workload) => ({
    workload: refOf<'Deployment' | 'StatefulSet'>(workload),
    replicas: workload.spec.replicas ?? 1,
    deletesClaims: workload !== outgrown && scalingDeletesClaims(workload),
  }));
  const claims = short.map(({ metadata }) => metadata.name);
  draft.add('cleanup', { action: 'await-capacity', claims, size: request.size, users });
}

function addResizeSteps(draft: Draft, snapshot: Snapshot, resize: Resize): void {
  const { growing, outgrown, template, request } = resize;
  const changed = [...(outgrown ? [outgrown] : []), ...growing];
  pauseSources(draft, snapshot, changed, { resumeAt: 'finish', sourcePaused: request.sourcePaused });
  awaitCapacity(draft, snapshot, resize);
  if (outgrown) {
    pauseKeda(draft, autoscalersOf(snapshot, outgrown));
    const templates = (outgrown.spec.volumeClaimTemplates ?? []).map((one) =>
      one === template ? withRequest(one, request.size) : one,
    );
    replaceClaimTemplates(draft, snapshot, outgrown, { templates });
  }
  growClaims(draft, resize);
  askSourceToFollow(draft, sourcesBehind(snapshot, changed), {
    change: `the size ${request.size} for ${outgrown ? `the claim template of ${spell(outgrown)}` : growing.map(spell).join(', ')}`,
    otherwise: 'fails; one that forces replacement deletes what it cannot change',
  });
  if (growing.length > 0)
    draft.undoWarnings.push(
      warning('cannot-shrink', '', `A claim cannot shrink back: it keeps ${request.size}.`),
    );
}

export function planResize(snapshot: Snapshot, request: RequestFor<'resize'>): Plan {
  const { target, size } = request;
  const draft = new Draft(request, target, snapshot.namespace);
  const scope = notFound(snapshot, target)[0] ?? scopeOf(snapshot, request);
  if ('severity' in scope) draft.findings.push(scope);
  else {
    const resize = describeResize(snapshot, scope, request);
    draft.findings.push(...checkResize(snapshot, resize));
    addResizeSteps(draft, snapshot, resize);
    if (resize.short.length === 0 && !resize.outgrown)
      draft.notes.push(`${spell(target)} has ${size} already.`);
  }
  return draft.build(`Resize ${spell(target)} to ${size}`);
}

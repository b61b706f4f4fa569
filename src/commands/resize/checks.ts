import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, type Ref, refOf } from '../../kube/objects/kinds.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import { formatBytes, quantity } from '../../kube/objects/quantity.ts';
import { binaryEquivalent } from '../../kube/objects/size.ts';
import { templateNamesOf } from '../../kube/objects/statefulsets.ts';
import type { Claim, ClaimTemplate, StatefulSet } from '../../kube/objects/types.ts';
import {
  classOfClaim,
  requestOf,
  sizeOfClaim,
  templateClaims,
  withRequest,
} from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { type Invocation, shell } from '../../lib/shell.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { operatorGrowsClaim } from '../../planning/checks/operators.ts';
import { growthShortfall, withinLimitRange } from '../../planning/checks/quota.ts';
import { rolloutUnfinished } from '../../planning/checks/restart.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import { workloadCanBeStopped } from '../../planning/checks/workload.ts';
import { type ResizeRequest, resizeCommand } from './request.ts';

export interface Scope {
  claims: Claim[];
  statefulSet?: StatefulSet;
  template?: ClaimTemplate;
}

export interface Resize extends Scope {
  request: ResizeRequest;
  /**
   * `short`: the claims whose capacity is below the new size. `growing`: the short claims whose request must change.
   */
  short: Claim[];
  growing: Claim[];
  /** The StatefulSet, if its template has another size. */
  outgrown?: StatefulSet;
}

export function templateChoice(statefulSet: StatefulSet, wanted: string | undefined): Finding {
  const names = templateNamesOf(statefulSet);
  const choose = `Pass ${names.map((name) => `--template ${name}`).join(' or ')}.`;
  if (wanted === undefined)
    return error('which-template', kindName(statefulSet), `It has ${names.length} claim templates.`, choose);
  const fix = names.length > 0 ? (didYouMean(wanted, names) ?? choose) : 'It has none; leave --template out.';
  return error('which-template', kindName(statefulSet), `It has no claim template ${wanted}.`, fix);
}

export function claimChoice(request: ResizeRequest, claims: Claim[]): Finding {
  const { target } = request;
  if (claims.length === 0)
    return error('no-claims', kindName(target), 'It has no claims.', 'Name a claim, as pvc/NAME.');
  const commands = claims.map((claim) => resizeCommand({ ...request, target: refOf(claim) }));
  const fix = ['Name the one to grow:', ...commands];
  return error('which-claim', kindName(target), `It has ${claims.length} claims.`, fix);
}

function moveInstead(target: Ref, size: string, className = 'CLASS'): Invocation {
  return shell`kubectl storage move ${kubectlArgs(target)} --class ${className} --size ${size}`;
}

function isLarger(claim: Claim, size: string): boolean {
  return (
    quantity(requestOf(claim)) > quantity(size) && quantity(claim.status?.capacity?.storage) >= quantity(size)
  );
}

function sizeIsPlausible({ request: { target, size }, claims, growing }: Resize): Finding[] {
  const [first] = claims;
  const twin = first && requestOf(first).endsWith('i') ? binaryEquivalent(size) : undefined;
  const exact = `${size} is ${formatBytes(quantity(size))}`;
  if (first && claims.every((claim) => isLarger(claim, size))) {
    const has =
      quantity(sizeOfClaim(first)) > quantity(size)
        ? `has ${sizeOfClaim(first)}`
        : `has ${sizeOfClaim(first)} and asks for ${requestOf(first)}`;
    const message = `It ${has}, ${twin ? `${exact}, ` : ''}and a claim cannot shrink.`;
    const move = moveInstead(target, size, classOfClaim(first) || undefined);
    const hint = twin && quantity(twin) >= quantity(requestOf(first)) ? `Did you mean ${twin}? ` : '';
    const fix = [`${hint}To copy the data to a smaller volume:`, move];
    return [error('smaller-size', kindName(target), message, fix)];
  }
  const larger = claims
    .filter((claim) => isLarger(claim, size))
    .map((claim) => info('larger-already', kindName(claim), `It has ${sizeOfClaim(claim)}, and stays so.`));
  return twin && growing.length > 0
    ? [...larger, warning('decimal-size', '', `${exact}.`, `For powers of 1024, pass --size ${twin}.`)]
    : larger;
}

function expandable(state: ClusterState, claim: Claim, { request: { target, size } }: Resize): Finding[] {
  const className = classOfClaim(claim);
  const storageClass = named(state, 'StorageClass', className);
  if (storageClass?.allowVolumeExpansion || (className && state.unreadable.includes('StorageClass')))
    return [];
  const move = moveInstead(target, size, storageClass && className);
  if (!storageClass) {
    const message = className
      ? `Its class, ${className}, is gone.`
      : 'It has no storage class, so no driver grows it.';
    return [
      error('cannot-expand', kindName(claim), message, ['You can copy the data to a larger volume:', move]),
    ];
  }
  const allow = shell`kubectl patch ${kindName(storageClass)} -p {"allowVolumeExpansion":true}`;
  const fix = ['If its driver can grow a volume:', allow, 'If not, copy the data to a larger volume:', move];
  return [error('cannot-expand', kindName(storageClass), 'It does not allow volume expansion.', fix)];
}

function claimsCanGrow(state: ClusterState, resize: Resize): Finding[] {
  const { growing, request } = resize;
  if (growing.length === 0) return [];
  const grown = growing.map((claim) => withRequest(claim, request.size));
  const shortfall = growthShortfall(state, grown, growing);
  const message = `${request.size} does not fit: ${shortfall}.`;
  return [
    ...growing.flatMap((claim) => [
      ...claimSettled(state, claim).filter(({ id }) => id !== 'resize-in-progress'),
      ...expandable(state, claim, resize),
      ...operatorGrowsClaim(podsNaming(state, claim), claim),
      ...withinLimitRange(state, withRequest(claim, request.size)),
    ]),
    ...(shortfall ? [error('quota', kindName(request.target), message, 'Raise the quota first.')] : []),
    warning('cannot-shrink', '', 'A claim cannot shrink back: a rollback leaves it grown.'),
  ];
}

function templateFollows(state: ClusterState, { request, growing, outgrown }: Resize): Finding[] {
  if (outgrown) return [...workloadCanBeStopped(state, outgrown, []), ...rolloutUnfinished(outgrown)];
  if (request.target.kind === 'StatefulSet') return [];
  return all(state, 'StatefulSet').flatMap((statefulSet) =>
    templateClaims(statefulSet, growing).map(({ claim, template }) =>
      info(
        'template-stays',
        kindName(claim),
        `The template of ${kindName(statefulSet)}, and its other claims, keep their size.`,
        resizeCommand({ ...request, target: refOf(statefulSet), template }),
      ),
    ),
  );
}

export function checkResize(state: ClusterState, resize: Resize): Finding[] {
  return [...sizeIsPlausible(resize), ...claimsCanGrow(state, resize), ...templateFollows(state, resize)];
}

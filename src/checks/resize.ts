import { error, info, warning, type Finding } from '../model/findings.ts';
import { address, spell, type Ref } from '../model/kinds.ts';
import { didYouMean } from '../model/names.ts';
import type { Claim, StatefulSet } from '../model/objects.ts';
import { formatBytes, quantity } from '../model/quantity.ts';
import { shell } from '../model/shell.ts';
import { binaryTwin } from '../model/size.ts';
import { all, named, type Snapshot } from '../model/snapshot.ts';
import { classOfClaim, requestOf, templateClaims, withRequest } from '../model/volumes.ts';
import type { Resize } from '../plans/resize.ts';
import { claimSettled } from './claims.ts';
import { growthShortfall, withinLimitRange } from './quota.ts';
import { revisionHeldBack } from './restart.ts';
import { oursToStop } from './workload.ts';

export function templateChoice(statefulSet: StatefulSet, wanted: string | undefined): Finding {
  const names = (statefulSet.spec.volumeClaimTemplates ?? []).map(({ metadata }) => metadata?.name ?? '');
  const choose = `Pass ${names.map((name) => `--template ${name}`).join(' or ')}.`;
  if (wanted === undefined)
    return error('which-template', spell(statefulSet), `It has ${names.length} claim templates.`, choose);
  const fix = names.length > 0 ? (didYouMean(wanted, names) ?? choose) : 'It has none; leave --template out.';
  return error('which-template', spell(statefulSet), `It has no claim template ${wanted}.`, fix);
}

export function claimChoice(target: Ref, claims: Claim[], size: string): Finding {
  if (claims.length === 0)
    return error('no-claims', spell(target), 'It has no claims.', 'Name a claim, as pvc/NAME.');
  const commands = claims.map((claim) => shell`kubectl storage resize ${address(claim)} --size ${size}`);
  const fix = ['Name the one to grow:', ...commands];
  return error('which-claim', spell(target), `It has ${claims.length} claims.`, fix);
}

function moveInstead(target: Ref, size: string, className = 'CLASS'): string {
  return shell`kubectl storage move ${address(target)} --class ${className} --size ${size}`;
}

function isLarger(claim: Claim, size: string): boolean {
  return (
    quantity(requestOf(claim)) > quantity(size) && quantity(claim.status?.capacity?.storage) >= quantity(size)
  );
}

function sizeIsMeant({ request: { target, size }, claims, growing }: Resize): Finding[] {
  const [first] = claims;
  const twin = first && requestOf(first).endsWith('i') ? binaryTwin(size) : undefined;
  const exact = `${size} is ${formatBytes(quantity(size))}`;
  if (first && claims.every((claim) => isLarger(claim, size))) {
    const message = `It has ${requestOf(first)}, ${twin ? `${exact}, ` : ''}and a claim cannot shrink.`;
    const move = moveInstead(target, size, first.spec.storageClassName || undefined);
    const hint = twin && quantity(twin) >= quantity(requestOf(first)) ? `Did you mean ${twin}? ` : '';
    return [
      error('smaller-size', spell(target), message, [`${hint}To copy the data to a smaller volume:`, move]),
    ];
  }
  const larger = claims
    .filter((claim) => isLarger(claim, size))
    .map((claim) => info('larger-already', spell(claim), `It has ${requestOf(claim)}, and stays so.`));
  return twin && growing.length > 0
    ? [...larger, warning('decimal-size', '', `${exact}.`, `For powers of 1024, pass --size ${twin}.`)]
    : larger;
}

function expandable(snapshot: Snapshot, claim: Claim, { request: { target, size } }: Resize): Finding[] {
  const className = classOfClaim(claim);
  const storageClass = named(snapshot, 'StorageClass', className);
  if (storageClass?.allowVolumeExpansion || (className && snapshot.unreadable.includes('StorageClass')))
    return [];
  const move = moveInstead(target, size, storageClass && className);
  if (!storageClass) {
    const message = className
      ? `Its class, ${className}, is gone.`
      : 'It has no storage class, so no driver grows it.';
    return [
      error('cannot-expand', spell(claim), message, ['You can copy the data to a larger volume:', move]),
    ];
  }
  const allow = shell`kubectl patch ${spell(storageClass)} -p '{"allowVolumeExpansion":true}'`;
  const fix = ['If its driver can grow a volume:', allow, 'If not, copy the data to a larger volume:', move];
  return [error('cannot-expand', spell(storageClass), 'It does not allow volume expansion.', fix)];
}

function claimsCanGrow(snapshot: Snapshot, resize: Resize): Finding[] {
  const { growing, request } = resize;
  if (growing.length === 0) return [];
  const shortfall = growthShortfall(
    snapshot,
    growing.map((claim) => withRequest(claim, request.size)),
    growing,
  );
  return [
    ...growing.flatMap((claim) => [
      ...claimSettled(snapshot, claim).filter(({ id }) => id !== 'resize-in-progress'),
      ...expandable(snapshot, claim, resize),
      ...withinLimitRange(snapshot, withRequest(claim, request.size)),
    ]),
    ...(shortfall
      ? [
          error(
            'quota',
            spell(request.target),
            `${request.size} does not fit: ${shortfall}.`,
            'Raise the quota first.',
          ),
        ]
      : []),
    warning('cannot-shrink', '', 'A claim cannot shrink back: a rollback leaves it grown.'),
  ];
}

function templateFollows(snapshot: Snapshot, { request, growing, outgrown }: Resize): Finding[] {
  if (outgrown) return [...oursToStop(snapshot, outgrown, []), ...revisionHeldBack(outgrown)];
  if (request.target.kind === 'StatefulSet') return [];
  return all(snapshot, 'StatefulSet').flatMap((statefulSet) =>
    templateClaims(statefulSet, growing).map(({ claim, template }) =>
      info(
        'template-stays',
        spell(claim),
        `The template of ${spell(statefulSet)}, and its other claims, keep their size.`,
        shell`kubectl storage resize ${address(statefulSet)} --template ${template} --size ${request.size}`,
      ),
    ),
  );
}

export function checkResize(snapshot: Snapshot, resize: Resize): Finding[] {
  return [...sizeIsMeant(resize), ...claimsCanGrow(snapshot, resize), ...templateFollows(snapshot, resize)];
}

import { type ClusterState, named, volumeOf } from '../../kube/objects/cluster-state.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, ClaimTemplate } from '../../kube/objects/types.ts';
import { classOfClaim, requestOf, sizeOfClaim, WRITABLE_MODES } from '../../kube/objects/volumes.ts';
import { sameJson, valueAt } from '../../lib/json.ts';
import { type Advice, type Invocation, shell } from '../../lib/shell.ts';

// What it takes to give a live claim the size, class and access mode that a manifest asks for.

/** What the manifest is: that of the claim itself, of a claim that gets its volume under a new name, or a template. */
type Becomes = 'itself' | 'renamed' | 'template';

interface StorageChange {
  /**
   * - `grown`: applying the manifest grows the claim.
   * - `rejected`: applying the manifest fails, until `fix` has been followed.
   * - `stays`: a template changes no claim that exists, so the claim stays as it is until `command` has been run.
   */
  effect: 'grown' | 'rejected' | 'stays';
  message: string;
  /** The `resize` or `move` that makes the change. Absent if none is needed, or none can. */
  command?: Invocation;
  fix: Advice[];
}

interface Difference {
  /** Such as "class slow" and "class fast". */
  asked: string;
  has: string;
  /** The flags with which `move` makes the change. Absent if it cannot. */
  flags?: string[];
}

interface Case {
  state: ClusterState;
  claim: Claim;
  wanted: Claim | ClaimTemplate;
  becomes: Becomes;
}

/** Helm removes a field that its last chart had and the next has not. */
function isSetByHelm({ metadata }: Claim, field: string): boolean {
  return (metadata.managedFields ?? []).some(
    ({ manager = '', fieldsV1 }) => manager.startsWith('helm') && valueAt(fieldsV1, ['f:spec', `f:${field}`]),
  );
}

function ofClass({ claim, wanted, becomes }: Case): Difference[] {
  const has = classOfClaim(claim) ?? '';
  const asked = classOfClaim(wanted) ?? undefined;
  const name = (className: string): string => (className ? `class ${className}` : 'no class');
  if (asked === undefined) {
    const isRemoved = becomes === 'itself' && isSetByHelm(claim, 'storageClassName');
    return isRemoved ? [{ asked: 'the default class', has: name(has) }] : [];
  }
  return asked === has
    ? []
    : [{ asked: name(asked), has: name(has), flags: asked ? ['--class', asked] : undefined }];
}

function ofAccess({ state, claim, wanted, becomes }: Case): Difference[] {
  const has = claim.spec.accessModes ?? [];
  const asked = wanted.spec?.accessModes ?? has;
  const offered = volumeOf(state, claim)?.spec.accessModes ?? has;
  const fits = becomes === 'itself' ? sameJson(has, asked) : asked.every((mode) => offered.includes(mode));
  const [only] = Object.values(WRITABLE_MODES).filter((mode) => sameJson([mode], asked));
  return fits
    ? []
    : [{ asked: asked.join(' and '), has: has.join(' and '), flags: only && ['--access-mode', only] }];
}

/** The immutable fields that no command changes. A renamed claim is created with the manifest's selector. */
function ofFixedFields({ claim, wanted: { spec = {} }, becomes }: Case): Difference[] {
  if (becomes === 'template') return [];
  const differs = (label: string, has?: string, asked?: string): Difference[] =>
    asked && asked !== has ? [{ asked: `${label} ${asked}`, has: `${label} ${has ?? 'none'}` }] : [];
  const selector = becomes === 'itself' && spec.selector && !sameJson(spec.selector, claim.spec.selector);
  return [
    ...differs('volumeMode', claim.spec.volumeMode ?? 'Filesystem', spec.volumeMode),
    // An empty volumeName lets a claim be created, and then every update would take its volume away.
    ...differs(
      'volumeName',
      claim.spec.volumeName,
      spec.volumeName === '' && claim.spec.volumeName ? '""' : spec.volumeName,
    ),
    ...(selector ? [{ asked: 'another selector', has: 'its own' }] : []),
  ];
}

function canGrow({ state, claim }: Case): boolean {
  const className = classOfClaim(claim);
  if (className && state.unreadable.includes('StorageClass')) return true;
  return named(state, 'StorageClass', className)?.allowVolumeExpansion === true;
}

/** A new claim may ask for less than its volume has. The request of one that exists can only grow. */
function sizeDirection({ claim, wanted, becomes }: Case): number {
  const asked = quantity(requestOf(wanted));
  if (asked === 0) return 0;
  if (becomes === 'itself') return Math.sign(asked - quantity(requestOf(claim)));
  return asked > quantity(sizeOfClaim(claim)) ? 1 : 0;
}

function adviceOn(command: Invocation | undefined, becomes: Becomes, has: string): Advice[] {
  const ownClaim =
    ' Or have it mount a claim that it does not make: most charts have a value such as existingClaim.';
  if (!command) return [`Render the new version with ${has}.${becomes === 'template' ? '' : ownClaim}`];
  return becomes === 'template'
    ? ['To change the claim too:', command]
    : [`Render the new version with ${has}. Or copy the data to such a volume first:`, command];
}

/**
 * What applying `wanted` means for a live claim, or undefined if it asks for nothing that the claim lacks. The command
 * names the claim `nameThen`, for advice that is to be followed after a migration has renamed it.
 */
export function storageChange(
  state: ClusterState,
  claim: Claim,
  wanted: Claim | ClaimTemplate,
  becomes: Becomes,
  nameThen = claim.metadata.name,
): StorageChange | undefined {
  const one = { state, claim, wanted, becomes };
  const size = requestOf(wanted);
  const direction = sizeDirection(one);
  const others = [ofClass, ofAccess, ofFixedFields].flatMap((compare) => compare(one));
  const ofSize = {
    asked: size,
    has: becomes === 'itself' ? requestOf(claim) : sizeOfClaim(claim),
    flags: [],
  };
  const differences: Difference[] = [...(direction === 0 ? [] : [ofSize]), ...others];
  if (differences.length === 0) return undefined;
  const list = (side: 'asked' | 'has'): string => differences.map((each) => each[side]).join(', ');
  const asker = becomes === 'template' ? `Template ${wanted.metadata?.name} asks` : 'The manifests ask';
  const facts = `${asker} for ${list('asked')}, and the claim has ${list('has')}.`;
  const target = [`pvc/${nameThen}`, '-n', claim.metadata.namespace ?? state.namespace];
  const onlyGrows = others.length === 0 && direction > 0 && canGrow(one);
  if (onlyGrows && becomes !== 'template')
    return { effect: 'grown', message: `${facts} The upgrade or sync grows it, for good.`, fix: [] };
  // Without --size, `move` keeps the old volume's size, which may be more than the claim asks for.
  const flags = [
    ...differences.flatMap((each) => each.flags ?? []),
    ...(becomes === 'itself' || direction > 0 ? ['--size', size] : []),
  ];
  const move = differences.every((each) => each.flags)
    ? shell`kubectl storage move ${target} ${flags}`
    : undefined;
  const command = onlyGrows ? shell`kubectl storage resize ${target} --size ${size}` : move;
  const fix = adviceOn(command, becomes, list('has'));
  return becomes === 'template'
    ? { effect: 'stays', message: `${facts} A template changes no claim that exists.`, command, fix }
    : { effect: 'rejected', message: `${facts} Kubernetes would reject that change.`, command, fix };
}

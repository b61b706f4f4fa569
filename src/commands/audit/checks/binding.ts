import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { didYouMean } from '../../../kube/objects/names.ts';
import { quantity } from '../../../kube/objects/quantity.ts';
import type { Claim, Volume } from '../../../kube/objects/types.ts';
import {
  capacityOf,
  classOfClaim,
  isReleased,
  provisions,
  requestOf,
} from '../../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { type Invocation, shell, type Advice } from '../../../lib/shell.ts';
import {
  eachClaim,
  keyOf,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
} from '../../../workflow/inventory/inventory.ts';
import { defaultClasses, suggestedClass } from './classes.ts';
import { FormerVolumes } from './former-volumes.ts';
import { checkMissingClaims } from './missing-claims.ts';

/** The largest free and the largest reserved volume of one class, volume mode and access mode. */
type Candidate = { free?: Volume; reserved?: Volume };
type Candidates = Map<string, Candidate>;

function candidateKey(className: string | undefined, spec: { volumeMode?: string }, mode?: string): string {
  return `${className ?? ''} ${spec.volumeMode ?? 'Filesystem'} ${mode}`;
}

function bytesOf(volume: Volume): number {
  return quantity(capacityOf(volume));
}

/** Only the largest volume of each group matters: if it is too small, all are. */
function candidatesIn({ volumes }: Inventory): Candidates {
  const unbound = [...volumes.values()].filter(({ status }) => status?.phase !== 'Bound');
  const groups = groupBy(
    unbound.sort((a, b) => bytesOf(b) - bytesOf(a)),
    ({ spec }) => (spec.accessModes ?? []).map((mode) => candidateKey(spec.storageClassName, spec, mode)),
  );
  return new Map(
    [...groups].map(([key, group]) => [
      key,
      { free: group.find(({ spec }) => !spec.claimRef), reserved: group.find(({ spec }) => spec.claimRef) },
    ]),
  );
}

function describe(object: Claim | Volume): Invocation {
  return shell`kubectl describe ${kubectlArgs(object)}`;
}

function rebind(volume: Volume, claim: Claim): Advice[] {
  const { name, namespace = '' } = claim.metadata;
  return [
    'To give it that volume, with the data on it:',
    shell`kubectl storage rebind ${kindName(volume)} ${name} -n ${namespace}`,
  ];
}

function reserved(claim: Claim, volume: Volume): Finding {
  const { claimRef = {} } = volume.spec;
  const isNamesake = keyOf(claimRef) === keyOf(claim.metadata);
  const isGone = isReleased(volume, isNamesake ? claim : undefined);
  const holder = isNamesake ? 'an earlier claim of this name' : `claim ${keyOf(claimRef)}`;
  const message = `It is Pending: ${kindName(volume)} is reserved for ${holder}${isGone ? ', which is gone' : ''}.`;
  // Never suggest binding data that belongs to another namespace.
  const canRebind = isGone && claimRef.namespace === claim.metadata.namespace;
  const fix = canRebind ? rebind(volume, claim) : describe(volume);
  return error('pending-reserved', kindName(claim), message, fix);
}

function tooSmall(claim: Claim, volume: Volume): Finding {
  const which = claim.spec.volumeName ? 'the volume that it names' : 'the largest matching volume';
  const message = `It is Pending: it asks for ${requestOf(claim)}, and ${which}, ${kindName(volume)}, has ${capacityOf(volume)}.`;
  const fix = ['Add a volume, or ask for less.', describe(volume)];
  return error('pending-too-small', kindName(claim), message, fix);
}

/** Explains why the claim cannot bind to the free or the reserved candidate. Undefined if the free one fits. */
function mismatch(claim: Claim, { free, reserved: taken }: Candidate): Finding | undefined {
  const fits = (volume: Volume): boolean => bytesOf(volume) >= quantity(requestOf(claim));
  if (free && fits(free)) return undefined;
  if (taken && fits(taken)) return reserved(claim, taken);
  const largest = free ?? taken;
  return largest && tooSmall(claim, largest);
}

function withoutDefault(claim: Claim, storage: Inventory): Finding {
  const defaults = defaultClasses(storage).length;
  const target = suggestedClass(storage);
  const patch = JSON.stringify({ spec: { storageClassName: target } });
  const fix = target
    ? ['Give it a class, such as:', shell`kubectl patch ${kubectlArgs(claim)} -p ${patch}`]
    : ['Install a storage driver and its class.', shell`kubectl get storageclass`];
  const lack = ['there is no default one', 'has not been given the default one'][defaults];
  const message = `It is Pending: it names no class, and ${lack ?? `there are ${defaults} default ones`}.`;
  return error(defaults > 1 ? 'pending-two-defaults' : 'pending-no-default', kindName(claim), message, fix);
}

function noVolume(claim: Claim, storage: Inventory): Finding {
  const className = classOfClaim(claim);
  if (className === undefined) return withoutDefault(claim, storage);
  if (className === '' || storage.classes.has(className)) {
    const message = `It is Pending: ${className ? `class ${className} has no provisioner` : 'it asks for no class'}, and no free volume matches it.`;
    const fix = ['Create a volume for it.', shell`kubectl get pv`];
    return error('pending-no-volume', kindName(claim), message, fix);
  }
  const guess = didYouMean(className, [...storage.classes.keys()]);
  const fix = [
    `${guess ? `${guess} ` : ''}Create the class, or recreate the claim with one of:`,
    shell`kubectl get storageclass`,
  ];
  return error('pending-no-class', kindName(claim), `It is Pending: there is no class ${className}.`, fix);
}

function whyPending(
  { claim, pods }: ClaimUsage,
  storage: Inventory,
  candidates: Candidates,
  former: FormerVolumes,
): Finding {
  const { volumeName, accessModes } = claim.spec;
  const object = kindName(claim);
  const storageClass = storage.classes.get(classOfClaim(claim) ?? '');
  const unexplained = warning('pending', object, 'It is Pending. Its events say why.', describe(claim));
  if (storage.unreadable.some((kind) => kind === 'PersistentVolume' || kind === 'StorageClass'))
    return unexplained;
  if (volumeName) {
    const volume = storage.volumes.get(volumeName);
    if (!volume)
      return error(
        'pending-no-volume',
        object,
        `It is Pending: there is no pv/${volumeName}.`,
        shell`kubectl get pv`,
      );
    const { claimRef } = volume.spec;
    if (!claimRef) return mismatch(claim, { free: volume }) ?? unexplained;
    // A volume and a claim that name each other bind whatever their sizes.
    const isOwn =
      keyOf(claimRef) === keyOf(claim.metadata) &&
      (claimRef.uid ?? claim.metadata.uid) === claim.metadata.uid;
    return isOwn ? unexplained : reserved(claim, volume);
  }
  if (storageClass?.volumeBindingMode === 'WaitForFirstConsumer' && pods.length === 0) {
    const message = 'It is Pending until a pod uses it, as its class intends.';
    return info('pending-no-pod', object, message, describe(claim));
  }
  if (storageClass && provisions(storageClass)) return unexplained;
  // Each claim is sent to its own volume, where the largest one would be the same for all replicas.
  const [own] = former.of(keyOf(claim.metadata));
  if (own) return reserved(claim, own);
  const candidate = candidates.get(candidateKey(classOfClaim(claim), claim.spec, accessModes?.[0]));
  if (!candidate) return noVolume(claim, storage);
  const finding = mismatch(claim, candidate);
  // For a claim that names no class, the missing default class is a likelier cause than an unrelated volume that has
  // no class either.
  const isOwn = keyOf(candidate.reserved?.spec.claimRef ?? {}) === keyOf(claim.metadata);
  return finding && classOfClaim(claim) === undefined && !isOwn
    ? noVolume(claim, storage)
    : (finding ?? unexplained);
}

function lost({ claim, users }: ClaimUsage, { volumes, unreadable }: Inventory): Finding {
  const volume = volumes.get(claim.spec.volumeName ?? '');
  const because = (why: string, fix: Advice | Advice[] = describe(claim)): Finding => {
    const message = `It is Lost, so no pod can start on it: pv/${claim.spec.volumeName} ${why}.`;
    return error('claim-lost', kindName(claim), message, fix);
  };
  if (!volume) return because(unreadable.includes('PersistentVolume') ? 'is not bound to it' : 'is gone');
  if (volume.status?.phase !== 'Bound') return because(`is ${volume.status?.phase}`, rebind(volume, claim));
  const why = `now belongs to claim ${keyOf(volume.spec.claimRef ?? {})}`;
  if (users.length > 0) return because(why);
  return because(why, [
    'It holds no data, and nothing uses it:',
    shell`kubectl delete ${kubectlArgs(claim)}`,
  ]);
}

/** Claims that are missing, or have no volume, and why. */
export function checkBinding(storage: Inventory): NamespacedFinding[] {
  const candidates = candidatesIn(storage);
  const former = new FormerVolumes(storage);
  const unbound = eachClaim(storage, (usage) => {
    const phase = usage.claim.status?.phase;
    if (phase === 'Bound' || usage.inOperation) return [];
    return [phase === 'Lost' ? lost(usage, storage) : whyPending(usage, storage, candidates, former)];
  });
  return [...checkMissingClaims(storage), ...unbound];
}

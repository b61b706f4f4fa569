import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { capacityOf, classOfClaim, provisions, requestOf } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { groupBy } from '../../plumbing/lists.ts';
import { eachClaim, keyOf, type AuditFinding, type AuditIndex, type ClaimUsage } from '../audit-index.ts';
import { defaultClasses, suggestedClass } from './classes.ts';
import { checkMissingClaims } from './missing-claims.ts';

/** The volumes that a claim might get, by what it asks for. */
type Offers = Map<string, { free?: Volume; reserved?: Volume }>;

function offerKey(
  className: string | undefined,
  { volumeMode }: { volumeMode?: string },
  mode?: string,
): string {
  return `${className ?? ''} ${volumeMode ?? 'Filesystem'} ${mode}`;
}

function bytesOf(volume: Volume): number {
  return quantity(capacityOf(volume));
}

/** Only the largest of each sort matters: if that is too small, all are. */
function offersIn({ volumes }: AuditIndex): Offers {
  const unbound = [...volumes.values()].filter(({ status }) => status?.phase !== 'Bound');
  const groups = groupBy(
    unbound.sort((a, b) => bytesOf(b) - bytesOf(a)),
    ({ spec }) => (spec.accessModes ?? []).map((mode) => offerKey(spec.storageClassName, spec, mode)),
  );
  return new Map(
    [...groups].map(([key, group]) => [
      key,
      { free: group.find(({ spec }) => !spec.claimRef), reserved: group.find(({ spec }) => spec.claimRef) },
    ]),
  );
}

function describe(object: Claim | Volume): string {
  return shell`kubectl describe ${kubectlArgs(object)}`;
}

/** `rebind` takes a claim that has no volume only if it asks for this one. */
function rebind(volume: Volume, claim: Claim): string[] {
  const { name, namespace = '' } = claim.metadata;
  const ask = JSON.stringify({ spec: { volumeName: volume.metadata.name } });
  return [
    'To give it that volume, with the data on it:',
    ...(claim.spec.volumeName ? [] : [shell`kubectl patch ${kubectlArgs(claim)} -p ${ask}`]),
    shell`kubectl storage rebind ${kindName(volume)} ${name} -n ${namespace}`,
  ];
}

function reserved(claim: Claim, volume: Volume): Finding {
  const { claimRef = {} } = volume.spec;
  const isReleased = volume.status?.phase === 'Released';
  const holder =
    keyOf(claimRef) === keyOf(claim.metadata) ? 'an earlier claim of this name' : `claim ${keyOf(claimRef)}`;
  const message = `It is Pending: ${kindName(volume)} is reserved for ${holder}${isReleased ? ', which is gone' : ''}.`;
  // Another namespace's data is not ours to offer.
  const isOurs = isReleased && claimRef.namespace === claim.metadata.namespace;
  return error(
    'pending-reserved',
    kindName(claim),
    message,
    isOurs ? rebind(volume, claim) : describe(volume),
  );
}

function tooSmall(claim: Claim, volume: Volume): Finding {
  const message = `It is Pending: it asks for ${requestOf(claim)}, and the largest volume open to it, ${kindName(volume)}, has ${capacityOf(volume)}.`;
  return error('pending-too-small', kindName(claim), message, [
    'Add a volume, or ask for less.',
    describe(volume),
  ]);
}

/** Why none of the existing volumes will do, if that can be told. */
function mismatch(
  claim: Claim,
  { free, reserved: taken }: { free?: Volume; reserved?: Volume },
): Finding | undefined {
  const fits = (volume: Volume): boolean => bytesOf(volume) >= quantity(requestOf(claim));
  if (free && fits(free)) return undefined;
  if (taken && fits(taken)) return reserved(claim, taken);
  const largest = free ?? taken;
  return largest && tooSmall(claim, largest);
}

function withoutDefault(claim: Claim, storage: AuditIndex): Finding {
  const defaults = defaultClasses(storage).length;
  const target = suggestedClass(storage);
  const patch = JSON.stringify({ spec: { storageClassName: target } });
  return error(
    defaults > 1 ? 'pending-two-defaults' : 'pending-no-default',
    kindName(claim),
    `It is Pending: it names no class, and ${defaults > 1 ? `there are ${defaults} default ones` : 'there is no default one'}.`,
    target
      ? ['Give it a class, such as:', shell`kubectl patch ${kubectlArgs(claim)} -p ${patch}`]
      : ['Install a storage driver and its class.', 'kubectl get storageclass'],
  );
}

function noVolume(claim: Claim, storage: AuditIndex): Finding {
  const className = classOfClaim(claim);
  if (className === undefined) return withoutDefault(claim, storage);
  if (className === '' || storage.classes.has(className)) {
    const message = `It is Pending: ${className ? `class ${className} makes no volumes` : 'it asks for no class'}, and no free volume matches it.`;
    return error('pending-no-volume', kindName(claim), message, [
      'Create a volume for it.',
      'kubectl get pv',
    ]);
  }
  const guess = didYouMean(className, [...storage.classes.keys()]);
  const fix = [
    `${guess ? `${guess} ` : ''}Create the class, or the claim anew with one of:`,
    'kubectl get storageclass',
  ];
  return error('pending-no-class', kindName(claim), `It is Pending: there is no class ${className}.`, fix);
}

function whyPending({ claim, pods }: ClaimUsage, storage: AuditIndex, offers: Offers): Finding {
  const { volumeName, accessModes } = claim.spec;
  const [object, storageClass] = [kindName(claim), storage.classes.get(classOfClaim(claim) ?? '')];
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
        'kubectl get pv',
      );
    const { claimRef } = volume.spec;
    const isOpen =
      !claimRef ||
      (keyOf(claimRef) === keyOf(claim.metadata) &&
        (claimRef.uid ?? claim.metadata.uid) === claim.metadata.uid);
    return isOpen ? (mismatch(claim, { free: volume }) ?? unexplained) : reserved(claim, volume);
  }
  if (storageClass?.volumeBindingMode === 'WaitForFirstConsumer' && pods.length === 0)
    return info(
      'pending-no-pod',
      object,
      'It is Pending until a pod uses it, as its class intends.',
      describe(claim),
    );
  if (storageClass && provisions(storageClass)) return unexplained;
  const offer = offers.get(offerKey(classOfClaim(claim), claim.spec, accessModes?.[0]));
  if (!offer) return noVolume(claim, storage);
  const finding = mismatch(claim, offer);
  // An old volume of no class is a poor explanation for a claim that expected a default.
  const isOwn = keyOf(offer.reserved?.spec.claimRef ?? {}) === keyOf(claim.metadata);
  return finding && classOfClaim(claim) === undefined && !isOwn
    ? noVolume(claim, storage)
    : (finding ?? unexplained);
}

function lost({ claim, users }: ClaimUsage, { volumes, unreadable }: AuditIndex): Finding {
  const volume = volumes.get(claim.spec.volumeName ?? '');
  const because = (why: string, fix: string | string[]): Finding =>
    error(
      'claim-lost',
      kindName(claim),
      `It is Lost, so no pod can start on it: pv/${claim.spec.volumeName} ${why}.`,
      fix,
    );
  if (!volume)
    return because(
      unreadable.includes('PersistentVolume') ? 'is not bound to it' : 'is gone',
      describe(claim),
    );
  if (volume.status?.phase !== 'Bound') return because(`is ${volume.status?.phase}`, rebind(volume, claim));
  const remove = ['It holds no data, and nothing uses it:', shell`kubectl delete ${kubectlArgs(claim)}`];
  return because(
    `now belongs to claim ${keyOf(volume.spec.claimRef ?? {})}`,
    users.length === 0 ? remove : describe(claim),
  );
}

/** Claims that are missing, or have no volume, and why. */
export function checkBinding(storage: AuditIndex): AuditFinding[] {
  const offers = offersIn(storage);
  const unbound = eachClaim(storage, (usage) => {
    const phase = usage.claim.status?.phase;
    if (phase === 'Bound' || usage.inOperation) return [];
    return [phase === 'Lost' ? lost(usage, storage) : whyPending(usage, storage, offers)];
  });
  return [...checkMissingClaims(storage), ...unbound];
}

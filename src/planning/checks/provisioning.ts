import { named, type ClusterState, all, volumeOf } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Claim, StorageClass } from '../../kube/objects/types.ts';
import { unstageSeconds, UNMOUNT_SECONDS } from '../../kube/objects/unstage.ts';
import { classOfClaim, isProvisioned } from '../../kube/objects/volumes.ts';
import { warning, type Finding, error } from '../../lib/findings.ts';
import { script, shell, type Script } from '../../lib/shell.ts';
import {
  distinguishingMark,
  folderMarks,
  secretMarks,
  secretsNamedAfterClaim,
  sharedFolderOf,
} from '../../storage/class-templates.ts';
import { provisioningAnnotations } from '../../storage/manifests/claims.ts';

/** Says which of the claim's annotations are left out of `what`, a claim or template that gets a new volume. */
export function annotationsLeftOut(claim: Claim, what: string, storageClass?: StorageClass): Finding[] {
  const read = folderMarks(storageClass).map(({ key }) => key);
  const keys = provisioningAnnotations(claim).filter((key) => !read.includes(key));
  if (keys.length === 0) return [];
  const message = `${what} is made without ${keys.join(', ')}, with which a new volume would share this one's folder, or be a clone or an import.`;
  return [
    warning(
      'provisioning-annotations',
      kindName(claim),
      message,
      'Check that new volumes work without these annotations.',
    ),
  ];
}

/** The Secret has the key of the data, so the advice copies it unseen. */
function copyOfSecret(from: string, name: string, namespace: string): Script {
  const patch = JSON.stringify([{ op: 'replace', path: '/metadata', value: { name, namespace } }]);
  const get = shell`kubectl get secret ${from} -n ${namespace} -o json`;
  const rename = shell`kubectl patch --local -f - --type json -p ${patch} -o json`;
  const create = shell`kubectl create -f - -n ${namespace}`;
  return script`${get} | ${rename} | ${create}`;
}

function secretsExist(state: ClusterState, { temporary, storageClass, namesakes }: Provisioning): Finding[] {
  const secrets = secretsNamedAfterClaim(storageClass, state.namespace);
  return secrets.map((secret) => {
    const name = secret.nameFor(temporary.metadata.name);
    const { namespace } = secret;
    const isKnown =
      namespace === state.namespace && !state.unreadable.includes('Secret') && !name.includes('${');
    const facts = `Its class names a Secret after the claim, so the new volume will use secret/${name} for good.`;
    if (isKnown && named(state, 'Secret', name))
      return warning(
        'class-needs-name',
        kindName(temporary),
        facts,
        'Keep that Secret for as long as the volume.',
      );
    const sources = namesakes.map((claim) => secret.nameFor(claim));
    const source = isKnown ? sources.find((one) => named(state, 'Secret', one)) : sources[0];
    const fix =
      source && namespace
        ? ['Create it first, with the same key:', copyOfSecret(source, name, namespace)]
        : 'Create it first, as you would for any claim of that class.';
    return isKnown
      ? error('class-needs-name', kindName(temporary), `${facts} There is no such Secret.`, fix)
      : warning('class-needs-name', kindName(temporary), `${facts} Whether that exists is unknown.`, fix);
  });
}

interface Provisioning {
  temporary: Claim;
  storageClass: StorageClass | undefined;
  /** The claims whose Secrets would have the right key, the likeliest first. */
  namesakes: string[];
}

/** The new volume has the class's reclaim policy at first, so its claim could take the other's data with it. */
function folderIsFree(state: ClusterState, { storageClass, temporary }: Provisioning): Finding[] {
  if (!storageClass || !sharedFolderOf(storageClass)) return [];
  const other = all(state, 'PersistentVolumeClaim').find((claim) => {
    const volume = volumeOf(state, claim);
    const isOther = claim.metadata.name !== temporary.metadata.name;
    return (
      isOther && classOfClaim(claim) === storageClass.metadata.name && (!volume || isProvisioned(volume))
    );
  });
  if (!other) return [];
  const message = `It gives all its claims one folder, so the new volume would be that of ${kindName(other)}.`;
  return [
    error(
      'folder-shared',
      kindName(storageClass),
      message,
      'Choose a class that gives each claim a folder of its own.',
    ),
  ];
}

/** Which nodes will reach the new volume shows only once it exists. */
function unmountIsSeen(state: ClusterState, { temporary, storageClass }: Provisioning): Finding[] {
  const { provisioner: driver = '', parameters: volumeAttributes } = storageClass ?? {};
  const declared = named(state, 'CSIDriver', driver);
  if (declared?.spec.attachRequired !== false) return [];
  const spec = {
    accessModes: temporary.spec.accessModes,
    csi: { driver, volumeHandle: '', volumeAttributes },
  };
  const seconds = unstageSeconds(
    { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: '' }, spec },
    declared,
  );
  if (!seconds) return [];
  const message = `Its driver records no attachment. Unless the new disk is tied to one node, ${seconds}s are allowed for the unmount after each pod that fills or tries it, in the downtime too.`;
  const fix = `To allow another time, annotate csidriver/${driver} with ${UNMOUNT_SECONDS}=SECONDS.`;
  return [warning('unmount-unseen', kindName(temporary), message, fix)];
}

/** Checks that a class which makes names from a claim can provision the temporary one. */
export function provisionable(state: ClusterState, provisioning: Provisioning): Finding[] {
  const { temporary, storageClass } = provisioning;
  const findings = [
    ...secretsExist(state, provisioning),
    ...folderIsFree(state, provisioning),
    ...unmountIsSeen(state, provisioning),
  ];
  const missing = secretMarks(storageClass).find(({ field, key }) => !temporary.metadata[field]?.[key]);
  if (missing) {
    const message = `Its class takes the name of a Secret from the annotation ${missing.key}, which the claim lacks.`;
    const fix = 'Put that annotation on the claim first, or choose another class.';
    findings.push(error('class-needs-name', kindName(temporary), message, fix));
  }
  const own = distinguishingMark(storageClass);
  if (own) {
    const message = `Its class names a folder after ${own.key}. The new volume needs one of its own, so it is made with the value ${temporary.metadata[own.field]?.[own.key]}.`;
    findings.push(warning('folder-renamed', kindName(temporary), message));
  }
  return findings;
}

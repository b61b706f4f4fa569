import { type ClusterState, all, named } from '../../kube/objects/cluster-state.ts';
import { inTreeKindOf } from '../../kube/objects/in-tree.ts';
import { kubectlArgs, kindName, ref, sameRef, refOf } from '../../kube/objects/kinds.ts';
import type { Claim, ClaimTemplate } from '../../kube/objects/types.ts';
import { classOfClaim, provisions, wasProvisioned, templateClaims } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { sameJson } from '../../lib/json.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { claimDeletable } from '../../planning/checks/claim-deletion.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { foreignFinalizers } from '../../planning/checks/finalizers.ts';
import { driverOf, nodesWithDriver } from '../../planning/topology.ts';
import { othersAtAddress, DISK_FINALIZERS } from '../../storage/description.ts';
import { canBeProved } from './provable.ts';
import { type ModifyRequest, modifyCommand } from './request.ts';
import {
  type Modification,
  type Redescription,
  hasOutdatedTemplates,
  takesAttributes,
  selectedTemplates,
} from './scope.ts';
import { classSuits, driverOfVolume, needsTranslation, isRediscovered } from './ways.ts';

function moveInstead({ claim }: Modification, className: string): Advice[] {
  return [
    'To copy the data instead:',
    shell`kubectl storage move ${kubectlArgs(claim)} --class ${className}`,
  ];
}

function withTranslation(one: Modification, request: ModifyRequest, needs: string): Finding {
  return error(
    'in-tree-volume',
    kindName(one.volume),
    `It is an in-tree volume, and ${needs} needs a CSI one.`,
    ['Translate it too, with one restart:', modifyCommand({ ...request, toCsi: true })],
  );
}

export function attributesClassExists(state: ClusterState, name: string): Finding[] {
  const missing = notFound(state, ref('VolumeAttributesClass', name));
  if (missing.length === 0 || all(state, 'VolumeAttributesClass').length > 0) return missing;
  const fix =
    'Create one. That needs Kubernetes 1.34, or 1.31 with the feature gate VolumeAttributesClass and the API storage.k8s.io/v1beta1.';
  return [
    error(
      'no-attributes-classes',
      `volumeattributesclass/${name}`,
      'The cluster has no VolumeAttributesClass at all.',
      fix,
    ),
  ];
}

function attributesSuit(state: ClusterState, one: Modification, request: ModifyRequest): Finding[] {
  const { claim, volume, described = volume, needsAttributes } = one;
  if (!needsAttributes || one.untranslatable) return [];
  if (inTreeKindOf(described)) return [withTranslation(one, request, 'an attributes class')];
  const driver = described.spec.csi?.driver;
  const { driverName = driver } = named(state, 'VolumeAttributesClass', request.attributesClass) ?? {};
  if (!driver || driver !== driverName) {
    const message = driver
      ? `Its driver is ${driver}, and the attributes class ${request.attributesClass} is for ${driverName}.`
      : 'It has no CSI driver that could change its disk.';
    return [
      error(
        'attributes-unfit',
        kindName(volume),
        message,
        'Choose a class of its driver, or copy the data with move.',
      ),
    ];
  }
  const stays =
    'A claim cannot lose an attributes class that has been applied, so a rollback leaves the disk changed.';
  return claim.spec.volumeAttributesClassName ? [] : [warning('attributes-stay', '', stays)];
}

function classFits(state: ClusterState, one: Redescription, request: ModifyRequest): Finding[] {
  const { claim, volume, described } = one;
  const { className, attributesClass } = request;
  const storageClass = named(state, 'StorageClass', className);
  if (className === undefined || classOfClaim(claim) === className) return [];
  if (!storageClass) {
    if (!state.unreadable.includes('StorageClass')) return [];
    const message = `You may not read whether class ${className} has its driver.`;
    return [error('other-driver', kindName(volume), message, 'Ask for the right to list storageclasses.')];
  }
  if (!classSuits(storageClass, volume)) {
    const message = `It is ${driverOfVolume(volume) ? `served by ${driverOfVolume(volume)}` : 'made by hand'}, and class ${className} is of ${driverOf(storageClass)}.`;
    return [
      error(
        'other-driver',
        kindName(volume),
        message,
        provisions(storageClass) ? moveInstead(one, className) : [],
      ),
    ];
  }
  if (needsTranslation(storageClass, described)) return [withTranslation(one, request, `class ${className}`)];
  if (attributesClass) {
    const message = `A class's name changes nothing of a disk. Only what the attributes class ${attributesClass} sets will change.`;
    return [info('name-only', '', message)];
  }
  const message = `A class's name changes nothing of a disk: its type, speed, encryption and mount options stay as they are.`;
  const fix = 'To change the disk, pass --attributes-class too, or copy it with move.';
  return [warning('name-only', '', message, fix)];
}

function driverIsInstalled(state: ClusterState, { volume, described }: Redescription): Finding[] {
  const driver = !volume.spec.csi && described.spec.csi?.driver;
  if (!driver || state.unreadable.includes('CSINode') || nodesWithDriver(state, driver).size > 0) return [];
  return [
    error(
      'driver-missing',
      kindName(volume),
      `No node has the driver ${driver}.`,
      'Install that driver first.',
    ),
  ];
}

function volumeCanBeReplaced(
  state: ClusterState,
  { claim, volume, described }: Redescription,
  request: ModifyRequest,
): Finding[] {
  const ofAttachers = volume.metadata.finalizers?.filter((one) => one.startsWith('external-attacher/')) ?? [];
  const findings = [
    ...claimDeletable(state, claim, true),
    ...foreignFinalizers(volume, ['kubernetes.io/pv-protection', ...DISK_FINALIZERS, ...ofAttachers]),
  ];
  if (isRediscovered(volume)) {
    const message =
      'The local volume provisioner would offer its disk to any claim, as a new volume, the moment that it is gone.';
    findings.push(error('volume-rediscovered', kindName(volume), message, 'Copy the data with move.'));
  }
  const volumes = all(state, 'PersistentVolume');
  const [other] = othersAtAddress(volumes, volume, described, request.expectFile !== undefined);
  if (other) {
    const message = `Its new address is that of ${kindName(other)}.`;
    findings.push(error('address-taken', kindName(volume), message, 'Check the address.'));
  }
  return findings;
}

function handleStays({ volume, described }: Redescription): Finding[] {
  if (!volume.spec.csi || !wasProvisioned(volume) || sameJson(volume.spec.csi, described.spec.csi)) return [];
  const message =
    'Its handle keeps the old address, and the driver goes by that to delete or snapshot the folder.';
  return [
    warning(
      'handle-stays',
      kindName(volume),
      message,
      'Once the old address is gone, delete the folder by hand when its time comes.',
    ),
  ];
}

function canBeTranslated({ volume, untranslatable }: Modification): Finding[] {
  if (!untranslatable) return [];
  const message = `It has no CSI form: ${untranslatable}.`;
  return [error('cannot-translate', kindName(volume), message, 'Copy the data with move.')];
}

function redescriptionFits(state: ClusterState, one: Redescription, request: ModifyRequest): Finding[] {
  return [
    ...classFits(state, one, request),
    ...driverIsInstalled(state, one),
    ...volumeCanBeReplaced(state, one, request),
    ...canBeProved(state, one, request),
    ...handleStays(one),
  ];
}

export function checkModifications(
  state: ClusterState,
  modifications: Modification[],
  request: ModifyRequest,
): Finding[] {
  const findings = modifications.flatMap((one) => {
    const { claim, described } = one;
    return [
      ...canBeTranslated(one),
      ...attributesSuit(state, one, request),
      // The restart's checks include this one.
      ...(described ? redescriptionFits(state, { ...one, described }, request) : claimSettled(state, claim)),
    ];
  });
  if (request.expectFile && modifications.filter(({ described }) => described).length > 1)
    findings.push(
      error(
        'cannot-prove',
        kindName(request.target),
        'One --expect-file cannot tell its disks apart.',
        'Modify one claim at a time.',
      ),
    );
  return findings;
}

/** The templates that a new replica would get its claim from, and that do not follow. */
export function templatesLeft(state: ClusterState, claims: Claim[], request: ModifyRequest): Finding[] {
  const { target, attributesClass, className } = request;
  return all(state, 'StatefulSet').flatMap((statefulSet) => {
    if (templateClaims(statefulSet, claims).length === 0) return [];
    if (!sameRef(target, refOf(statefulSet))) {
      if (!hasOutdatedTemplates(state, statefulSet, claims, request)) return [];
      const whole = modifyCommand({ ...request, target: refOf(statefulSet), targets: undefined });
      return info('template-stays', kindName(statefulSet), 'Its claim templates stay as they are.', [
        'To change them and all its claims:',
        whole,
      ]);
    }
    const isUnfit = (template: ClaimTemplate): boolean =>
      !!attributesClass && !takesAttributes(state, template, attributesClass);
    if (className !== undefined || !selectedTemplates(statefulSet, claims, request).some(isUnfit)) return [];
    const message = `The class of a claim template cannot make volumes with the attributes class ${attributesClass}, so a new replica gets none.`;
    return warning(
      'template-stays',
      kindName(statefulSet),
      message,
      "Pass --class too, with a class of the attributes class's driver.",
    );
  });
}

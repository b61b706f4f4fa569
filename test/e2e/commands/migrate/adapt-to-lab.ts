import { FILE_DRIVER } from '../../../lab/driver/classes.ts';
import { PV, PVC } from '../../support/expectations.ts';

const NOT_IN_THE_LAB = /^(Namespace|Kustomization|SecurityContextConstraints|DeploymentConfig|Route)$/;
const HOSTNAME = 'kubernetes.io/hostname';
const ORDER = ['StorageClass', PV, 'ServiceAccount', 'ConfigMap', 'Secret', PVC, 'Service'];

const ofKind = (objects, wanted) => objects.filter(({ kind }) => kind === wanted);
const podsOf = (objects) => objects.flatMap(({ spec }) => spec?.template?.spec ?? []);
const claimsOf = (objects) => [
  ...ofKind(objects, PVC),
  ...objects.flatMap(({ spec }) => spec?.volumeClaimTemplates ?? []),
];

/** A volume for each claim whose owner made one by hand and left it out of the files. */
function missingVolumes(objects) {
  const isInFiles = (kind, name) => ofKind(objects, kind).some(({ metadata }) => metadata.name === name);
  const onNode = { matchExpressions: [{ key: HOSTNAME, operator: 'In', values: ['node-1'] }] };
  return ofKind(objects, PVC)
    .filter(({ spec }) =>
      spec.volumeName ? !isInFiles(PV, spec.volumeName) : isInFiles('StorageClass', spec.storageClassName),
    )
    .map(({ metadata, spec: { volumeName, storageClassName, accessModes, resources } }) => ({
      apiVersion: 'v1',
      kind: PV,
      metadata: { name: volumeName ?? metadata.name },
      spec: {
        ...{ storageClassName, accessModes, capacity: resources.requests },
        ...{ local: {}, nodeAffinity: { required: { nodeSelectorTerms: [onNode] } } },
      },
    }));
}

/** Stand-ins for the ConfigMaps, Secrets and ServiceAccounts that the pods need and the files lack. */
function missingReferences(objects) {
  const needed = new Map();
  const need = (kind, name, key) => {
    if (ofKind(objects, kind).some(({ metadata }) => metadata.name === name)) return;
    const object = needed.get(kind + name) ?? { apiVersion: 'v1', kind, metadata: { name } };
    needed.set(kind + name, key ? { ...object, data: { ...object.data, [key]: 'c3R1Yg==' } } : object);
  };
  JSON.stringify(podsOf(objects), (field, value) => {
    if (/^configMap(Ref|KeyRef)?$/.test(field)) need('ConfigMap', value.name, value.key);
    if (/^secret(Ref|KeyRef)?$/.test(field)) need('Secret', value.name ?? value.secretName, value.key);
    if (field === 'serviceAccountName' && value) need('ServiceAccount', value);
    return value;
  });
  return [...needed.values()];
}

function adaptVolume(lab, { metadata, spec }, own) {
  metadata.name = own(metadata.name);
  for (const source of [spec.hostPath, spec.local, spec.nfs])
    if (source) source.path = lab.disk(metadata.name);
  if (spec.nfs) spec.nfs.server = '127.0.0.1';
  if (spec.csi) spec.csi = { driver: FILE_DRIVER, volumeHandle: metadata.name };
  if (spec.claimRef) spec.claimRef.namespace = lab.namespace;
}

/** Static volumes get classes that no other test's claim asks for; other claims get the lab's. */
function adaptClasses(objects, own) {
  const volumes = ofKind(objects, PV);
  const staticClasses = volumes.map(({ spec }) => spec.storageClassName ?? '');
  for (const { spec } of volumes) spec.storageClassName = own(spec.storageClassName || 'none');
  for (const { metadata } of ofKind(objects, 'StorageClass')) metadata.name = own(metadata.name);
  for (const { spec } of claimsOf(objects)) {
    if (spec.volumeName) spec.volumeName = own(spec.volumeName);
    if (staticClasses.includes(spec.storageClassName ?? ''))
      spec.storageClassName = own(spec.storageClassName || 'none');
    else if (spec.storageClassName)
      spec.storageClassName = spec.accessModes.includes('ReadWriteMany') ? 'files' : 'standard';
  }
}

function adaptPods(objects) {
  podsOf(objects).forEach((pod, index) => {
    if (pod.nodeSelector) pod.nodeSelector = { [HOSTNAME]: `node-${(index % 2) + 1}` };
    for (const { nfs } of pod.volumes ?? []) if (nfs) nfs.server = '127.0.0.1';
  });
}

/** A copy of someone else's objects with what the lab lacks replaced, in the order in which to create them. */
export function adaptToLab(lab, originals) {
  const objects = JSON.parse(JSON.stringify(originals.filter(({ kind }) => !NOT_IN_THE_LAB.test(kind))));
  objects.push(...missingVolumes(objects), ...missingReferences(objects));
  const own = (name) => `${lab.namespace}-${name}`;
  for (const object of objects) {
    delete object.metadata.namespace;
    if (object.kind === 'HorizontalPodAutoscaler') object.apiVersion = 'autoscaling/v2';
    if (object.kind === PV) adaptVolume(lab, object, own);
  }
  adaptClasses(objects, own);
  adaptPods(objects);
  const rank = ({ kind }) => (ORDER.includes(kind) ? ORDER.indexOf(kind) : ORDER.length);
  return objects.sort((a, b) => rank(a) - rank(b));
}

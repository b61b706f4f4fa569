// The CSI volume that Kubernetes mounts in place of an in-tree one, by the rules of kubernetes/csi-translation-lib.
import { ZONE } from './scheduling.ts';
import type { Volume } from './types.ts';

type Spec = Volume['spec'];

/** The CSI driver that serves each of Kubernetes' former provisioners, and the field of the volumes that it made. */
const IN_TREE = [
  { provisioner: 'kubernetes.io/aws-ebs', field: 'awsElasticBlockStore', driver: 'ebs.csi.aws.com' },
  { provisioner: 'kubernetes.io/azure-disk', field: 'azureDisk', driver: 'disk.csi.azure.com' },
  { provisioner: 'kubernetes.io/azure-file', field: 'azureFile', driver: 'file.csi.azure.com' },
  { provisioner: 'kubernetes.io/cinder', field: 'cinder', driver: 'cinder.csi.openstack.org' },
  { provisioner: 'kubernetes.io/gce-pd', field: 'gcePersistentDisk', driver: 'pd.csi.storage.gke.io' },
  { provisioner: 'kubernetes.io/vsphere-volume', field: 'vsphereVolume', driver: 'csi.vsphere.vmware.com' },
] as const;

const LABELS = { zone: ZONE, region: 'topology.kubernetes.io/region' };
const BETA_LABELS = {
  zone: 'failure-domain.beta.kubernetes.io/zone',
  region: 'failure-domain.beta.kubernetes.io/region',
};
/** A label of a disk that spans zones lists them with this between. */
const BETWEEN_ZONES = '__';

interface Translation {
  csi: Omit<NonNullable<Spec['csi']>, 'driver'>;
  /** The driver's own labels for a node's zone and region. */
  keys?: { zone: string; region?: string };
  accessModes?: string[];
}

/** A string says why the volume has no translation. */
type Translated = Translation | string;

export function inTreeKindOf({ spec }: Volume): (typeof IN_TREE)[number] | undefined {
  return IN_TREE.find(({ field }) => spec[field]);
}

/** The CSI driver that serves an in-tree provisioner's classes. */
export function driverInPlaceOf(provisioner: string): string | undefined {
  return IN_TREE.find((one) => one.provisioner === provisioner)?.driver;
}

function ofEbs({
  volumeID,
  readOnly,
  fsType,
  partition = 0,
}: NonNullable<Spec['awsElasticBlockStore']>): Translated {
  const volumeHandle = volumeID.startsWith('aws://')
    ? /^aws:\/\/[^/]*\/+(vol-[^/]*)\/*$/.exec(volumeID)?.[1]
    : volumeID;
  if (!volumeHandle) return `its volumeID, ${volumeID}, names no EBS volume`;
  return {
    csi: { volumeHandle, readOnly, fsType, volumeAttributes: { partition: String(partition) } },
    keys: { zone: 'topology.ebs.csi.aws.com/zone' },
  };
}

function ofGce(
  { pdName, readOnly, fsType, partition }: NonNullable<Spec['gcePersistentDisk']>,
  { metadata: { labels }, spec: { accessModes = [] } }: Volume,
): Translated {
  const zones = (labels?.[BETA_LABELS.zone] || labels?.[ZONE] || 'UNSPECIFIED').split(BETWEEN_ZONES);
  const [region, ...others] = new Set(zones.map((zone) => /^([^-]*-[^-]*)-[^-]*$/.exec(zone)?.[1]));
  if (zones.length > 1 && (!region || others.length > 0))
    return `its zones, ${zones.join(', ')}, are not of one region`;
  const place = zones.length > 1 ? `regions/${region}` : `zones/${zones[0]}`;
  // The in-tree plugin ignored the modes that a disk cannot have. The driver refuses them.
  const isWritable = accessModes.includes('ReadWriteOnce') || accessModes.includes('ReadWriteMany');
  return {
    csi: {
      volumeHandle: `projects/UNSPECIFIED/${place}/disks/${pdName}`,
      readOnly,
      fsType,
      volumeAttributes: { partition: partition ? String(partition) : '' },
    },
    keys: { zone: 'topology.gke.io/zone' },
    accessModes: [!isWritable && accessModes.includes('ReadOnlyMany') ? 'ReadOnlyMany' : 'ReadWriteOnce'],
  };
}

function ofAzureDisk({
  diskURI,
  kind = 'Managed',
  cachingMode,
  fsType,
  readOnly,
}: NonNullable<Spec['azureDisk']>): Translated {
  if (kind.toLowerCase() !== 'managed')
    return `it is a disk of kind ${kind}, and the driver takes only managed disks`;
  const volumeAttributes = {
    kind: 'Managed',
    ...(cachingMode !== undefined && { cachingmode: cachingMode }),
    ...(fsType !== undefined && { fstype: fsType }),
  };
  return { csi: { volumeHandle: diskURI, readOnly, fsType, volumeAttributes } };
}

function ofAzureFile(
  { secretName, secretNamespace, shareName, readOnly }: NonNullable<Spec['azureFile']>,
  { metadata, spec }: Volume,
): Translated {
  const namespace = secretNamespace ?? spec.claimRef?.namespace;
  if (!namespace) return 'nothing says which namespace has its Secret';
  const account = /azure-storage-account-(.+)-secret/.exec(secretName)?.[1] ?? secretName;
  const group = metadata.annotations?.['kubernetes.io/azure-file-resource-group'] ?? '';
  return {
    csi: {
      volumeHandle: [group, account, shareName, metadata.name, namespace].join('#'),
      readOnly,
      nodeStageSecretRef: { name: secretName, namespace },
      volumeAttributes: { sharename: shareName },
    },
  };
}

function translate(volume: Volume): Translated {
  const { awsElasticBlockStore, gcePersistentDisk, azureDisk, azureFile, cinder, vsphereVolume } =
    volume.spec;
  if (awsElasticBlockStore) return ofEbs(awsElasticBlockStore);
  if (gcePersistentDisk) return ofGce(gcePersistentDisk, volume);
  if (azureDisk) return ofAzureDisk(azureDisk);
  if (azureFile) return ofAzureFile(azureFile, volume);
  if (cinder) {
    const { volumeID: volumeHandle, readOnly, fsType } = cinder;
    return {
      csi: { volumeHandle, readOnly, fsType },
      keys: { zone: 'topology.cinder.csi.openstack.org/zone' },
    };
  }
  if (!vsphereVolume) return 'it is not an in-tree EBS, GCE, Azure, vSphere or Cinder volume';
  const { volumePath: volumeHandle, fsType, storagePolicyName } = vsphereVolume;
  return {
    csi: {
      volumeHandle,
      fsType,
      volumeAttributes: storagePolicyName ? { storagepolicyname: storagePolicyName } : undefined,
    },
    keys: { zone: 'topology.csi.vmware.com/zone', region: 'topology.csi.vmware.com/region' },
  };
}

/** The volume's node affinity in the driver's labels. A place that only the volume's labels give is added to it. */
function affinityIn(
  keys: NonNullable<Translation['keys']>,
  { metadata, spec }: Volume,
): Spec['nodeAffinity'] {
  const terms = structuredClone(spec.nodeAffinity?.required?.nodeSelectorTerms ?? []);
  const about = (label: string) =>
    terms.flatMap(({ matchExpressions = [] }) => matchExpressions).filter(({ key }) => key === label);
  const old =
    [LABELS, BETA_LABELS].find(({ zone }) => about(zone).length > 0) ??
    [LABELS, BETA_LABELS].find(({ zone }) => metadata.labels?.[zone] !== undefined) ??
    LABELS;
  const rename = (label: string, key: string, labelled = ''): void => {
    const values = [...new Set(labelled.split(BETWEEN_ZONES).filter(Boolean))].sort();
    if (about(label).length > 0 || values.length === 0) return about(label).forEach((one) => (one.key = key));
    if (terms.length === 0) terms.push({});
    for (const term of terms) (term.matchExpressions ??= []).push({ key, operator: 'In', values });
  };
  rename(old.zone, keys.zone, metadata.labels?.[old.zone]);
  rename(old.region, keys.region ?? LABELS.region, keys.region && metadata.labels?.[old.region]);
  return terms.length > 0 ? { required: { nodeSelectorTerms: terms } } : spec.nodeAffinity;
}

/** The volume's spec with a CSI source; or why it can have none, as the end of a sentence. */
export function specAsCsi(volume: Volume): Spec | string {
  const kind = inTreeKindOf(volume);
  const translated = translate(volume);
  if (typeof translated === 'string') return translated;
  const { csi, keys, accessModes = volume.spec.accessModes } = translated;
  return {
    ...volume.spec,
    [kind!.field]: undefined,
    csi: { driver: kind!.driver, ...csi },
    accessModes,
    nodeAffinity: keys ? affinityIn(keys, volume) : volume.spec.nodeAffinity,
  };
}

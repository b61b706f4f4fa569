// What a rehearsal will do, and whether it may.
import { classKeepsFolders } from '../cleanup/folders.ts';
import { ApiError, ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { all, type ClusterState, named } from '../../kube/objects/cluster-state.ts';
import { kindName, ref } from '../../kube/objects/kinds.ts';
import type { Marks } from '../../kube/objects/metadata.ts';
import { parseSize } from '../../kube/objects/size.ts';
import { fitsClaim, isSpare } from '../../kube/objects/spare-volumes.ts';
import type { KubeObject, StorageClass } from '../../kube/objects/types.ts';
import { provisions } from '../../kube/objects/volumes.ts';
import { bySeverity, error, type Finding, hasErrors, warning } from '../../lib/findings.ts';
import { textAt } from '../../lib/json.ts';
import { reserveAdvice } from '../../lib/volume-advice.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { IS_DEFAULT } from '../../planning/checks/snapshots.ts';
import { serverTooOld } from '../../planning/preflight/server-version.ts';
import { DEFAULT_COPY_IMAGE } from '../../steps/copying/protocol.ts';
import { type NamedMark, sharedFolderOf, distinguishingMark } from '../../storage/class-templates.ts';
import { anchorManifest } from './anchor.ts';
import { readNamespace } from './application.ts';
import { type Design, claimManifest, deploymentManifest, probeManifest } from './manifests.ts';
import { anchorName, newId, REHEARSAL, type Scope } from './marks.ts';
import type { Workarounds } from './move-flags.ts';
import { checkPermissions, maySnapshot } from './permissions.ts';
import type { StepName } from './rows.ts';

export interface RehearsalRequest {
  className: string;
  toClass?: string;
  snapshotClass?: string;
  size: string;
  /** Absent for a scratch namespace. */
  namespace?: string;
  /** The flags of `move` that the user has given. */
  workarounds: Workarounds;
  labels?: Marks['labels'];
}

export interface RehearsalPlan extends Scope, Omit<RehearsalRequest, 'namespace'> {
  toClass: string;
  grownSize: string;
  labels: Marks['labels'];
  folderMarks: NamedMark[];
  /** The steps that are left out, each with the reason. */
  unsupported: Partial<Record<StepName, string>>;
  findings: Finding[];
  /** The classes, drivers and nodes as they were read. */
  state: ClusterState;
}

/** The application's objects, with the image that the user has named or that was found to work. */
export function designOf(plan: RehearsalPlan, { image = DEFAULT_COPY_IMAGE }: Workarounds): Design {
  return { ...plan, image };
}

async function readState(cluster: Cluster, namespace: string): Promise<ClusterState> {
  const state: ClusterState = { namespace, objects: {}, unreadable: [] };
  for (const kind of [
    'StorageClass',
    'VolumeSnapshotClass',
    'CSIDriver',
    'Node',
    'PersistentVolume',
  ] as const) {
    const objects = await ignoreStatus([403], cluster.list(kind));
    if (objects) Object.assign(state.objects, { [kind]: objects });
    else state.unreadable.push(kind);
  }
  return state;
}

/** The driver's snapshot classes, with its default first. */
function snapshotClassesOf(state: ClusterState, storageClass: StorageClass | undefined): string[] {
  const isDefault = ({ metadata }: KubeObject): number =>
    Number(metadata.annotations?.[IS_DEFAULT] === 'true');
  return all(state, 'VolumeSnapshotClass')
    .filter((one) => textAt(one, ['driver']) === storageClass?.provisioner)
    .sort((a, b) => isDefault(b) - isDefault(a))
    .map(({ metadata }) => metadata.name);
}

function whyNoSnapshots(className: string, isAllowed: boolean, fitting: string[]): string | undefined {
  if (!isAllowed) return 'You lack the rights to take and delete snapshots.';
  return fitting.length === 0 ? `The driver of class ${className} has no snapshot class.` : undefined;
}

function checkClass(plan: RehearsalPlan, className: string): Finding[] {
  const { state } = plan;
  const storageClass = named(state, 'StorageClass', className);
  if (!storageClass) return notFound(state, ref('StorageClass', className));
  if (!provisions(storageClass)) {
    const message = 'It has no provisioner, and a rehearsal uses only disks that are made for it.';
    return [error('no-class', kindName(storageClass), message, 'Name a class that provisions volumes.')];
  }
  const claim = claimManifest({ ...plan, className });
  const message = `It is Available in class ${className}, so Kubernetes would give it to the rehearsal.`;
  return all(state, 'PersistentVolume')
    .filter((volume) => isSpare(volume) && fitsClaim(volume, claim))
    .map((volume) =>
      error('spare-volume', kindName(volume), message, reserveAdvice(volume.metadata.name, plan.namespace)),
    );
}

/** The new volume would have the class's reclaim policy for a moment, which could take the data of others with it. */
function folderIsOwn({ state, id, namespace }: RehearsalPlan, className: string): Finding[] {
  const storageClass = named(state, 'StorageClass', className);
  const sharedBy = sharedFolderOf(storageClass);
  if (!storageClass || !sharedBy || (sharedBy === 'namespace' && namespace === anchorName(id))) return [];
  const message = `It gives all claims of the ${sharedBy} one folder, which may hold the data of others.`;
  const fix =
    sharedBy === 'namespace' ? 'Leave out -n.' : 'Name a class that gives each claim a folder of its own.';
  return [error('folder-shared', kindName(storageClass), message, fix)];
}

function foldersGo({ state }: RehearsalPlan, className: string): Finding[] {
  const storageClass = named(state, 'StorageClass', className);
  if (!storageClass || !classKeepsFolders(storageClass)) return [];
  const message = 'Its provisioner keeps the folder of a deleted volume, so the rehearsal cannot remove all.';
  const fix = 'It lists those folders at the end, for you to delete, and exits 1.';
  return [warning('disk-stays', kindName(storageClass), message, fix)];
}

function checkSnapshotClass({ snapshotClass, className }: RehearsalRequest, fitting: string[]): Finding[] {
  if (snapshotClass === undefined || fitting.includes(snapshotClass)) return [];
  const fix = fitting.length > 0 ? `Name one of ${fitting.join(', ')}.` : 'Leave out --snapshot-class.';
  return [
    error(
      'snapshot-class',
      '',
      `The driver of class ${className} has no snapshot class named ${snapshotClass}.`,
      fix,
    ),
  ];
}

/** In a namespace that does not exist yet, only the namespace itself can be tried. */
async function checkAdmission(cluster: Cluster, plan: RehearsalPlan): Promise<Finding[]> {
  const anchor = anchorManifest(plan, plan.labels);
  const design = designOf(plan, plan.workarounds);
  const state = anchor.kind === 'Namespace' ? undefined : await readNamespace(cluster, plan.namespace);
  const others = state
    ? [claimManifest(design), probeManifest(state, design), deploymentManifest(state, design)]
    : [];
  for (const object of [anchor, ...others]) {
    try {
      await cluster.create(object, { dryRun: true });
    } catch (denial) {
      if (!(denial instanceof ApiError)) throw denial;
      const fix =
        'Choose another namespace with -n. If a policy demands labels or another registry, pass --label or --image.';
      return [error('admission', kindName(object), `The API server would reject it: ${denial.message}`, fix)];
    }
  }
  return [];
}

export async function planRehearsal(
  cluster: Cluster,
  request: RehearsalRequest,
  asksServer: boolean,
): Promise<RehearsalPlan> {
  const id = newId();
  const { className, toClass = className, namespace = anchorName(id) } = request;
  const state = await readState(cluster, namespace);
  const storageClass = named(state, 'StorageClass', className);
  const fitting = snapshotClassesOf(state, storageClass);
  const isAllowed =
    !state.unreadable.includes('VolumeSnapshotClass') && (await maySnapshot(cluster, namespace));
  const noSnapshots = whyNoSnapshots(className, isAllowed, fitting);
  const noGrowth = storageClass?.allowVolumeExpansion
    ? undefined
    : `Class ${className} cannot grow a volume.`;
  const plan: RehearsalPlan = {
    ...request,
    id,
    namespace,
    toClass,
    state,
    grownSize: parseSize(`${2 * parseFloat(request.size)}${request.size.replace(/^[\d.]+/, '')}`),
    snapshotClass: noSnapshots ? undefined : (request.snapshotClass ?? fitting[0]),
    labels: { ...request.labels, [REHEARSAL]: id },
    folderMarks: [className, toClass].flatMap(
      (name) => distinguishingMark(named(state, 'StorageClass', name)) ?? [],
    ),
    unsupported: { resize: noGrowth, snapshot: noSnapshots, restore: noSnapshots },
    findings: [],
  };
  const findings = [
    ...(await serverTooOld(cluster)),
    ...(await checkPermissions(cluster, plan)),
    ...[...new Set([className, toClass])].flatMap((name) => [
      ...checkClass(plan, name),
      ...folderIsOwn(plan, name),
      ...foldersGo(plan, name),
    ]),
    ...(storageClass ? checkSnapshotClass(request, fitting) : []),
  ];
  if (asksServer && !hasErrors(findings)) findings.push(...(await checkAdmission(cluster, plan)));
  return { ...plan, findings: bySeverity(findings) };
}

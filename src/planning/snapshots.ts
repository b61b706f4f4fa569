import { placeholder } from '../bookkeeping/placeholders.ts';
import { sourceAnnotation } from '../bookkeeping/snapshot-source.ts';
import { canBeSnapshotted } from '../checks/snapshots.ts';
import { PLANNING_KINDS, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, KINDS, refOf, targetOf, type Kind } from '../kube/objects/kinds.ts';
import type { Claim, Custom, Volume } from '../kube/objects/types.ts';
import { shell } from '../messages/shell.ts';
import type { Stage } from '../plan/plan.ts';
import type { PlanBuilder } from './builder.ts';

export interface SnapshotOptions {
  /** The value of `--snapshot`: empty for the default class, and undefined for no snapshots. */
  className: string | undefined;
  /** The flag that names the class, if the snapshot is the command's whole purpose. */
  flag?: '--snapshot' | '--class';
  stage: Stage;
  /** After the stage's other steps. A claim cannot be deleted until its snapshot is ready, which can take hours. */
  last?: boolean;
  /** The application goes on writing meanwhile. */
  inUse?: boolean;
  /** Each volume, and the claim that it is bound to by then. If it has left that claim, `through` has it meanwhile. */
  of: { claim: Claim; volume: Volume; through?: Claim }[];
}

/** The kinds to read for an operation that has `--snapshot`. */
export function kindsToRead(request: { snapshot?: string }): Kind[] {
  return request.snapshot === undefined ? PLANNING_KINDS : [...PLANNING_KINDS, 'VolumeSnapshotClass'];
}

export function takeSnapshots(
  builder: PlanBuilder,
  state: ClusterState,
  { className, stage, last, inUse, flag = '--snapshot', of }: SnapshotOptions,
): void {
  if (className === undefined) return;
  for (const [index, { claim, volume, through }] of of.entries()) {
    const number = index + 1;
    const snapshot: Custom = {
      apiVersion: KINDS.VolumeSnapshot.apiVersion,
      kind: 'VolumeSnapshot',
      metadata: {
        name: placeholder('SNAPSHOT', number),
        namespace: claim.metadata.namespace,
        annotations: sourceAnnotation(claim, volume),
      },
      spec: {
        source: { persistentVolumeClaimName: (through ?? claim).metadata.name },
        ...(className && { volumeSnapshotClassName: className }),
      },
    };
    const interim = through && builder.manifest(through);
    builder.findings.push(...canBeSnapshotted(state, volume, className, flag));
    builder.add(
      stage,
      {
        action: 'snapshot',
        claim: targetOf(claim),
        volume: volume.metadata.name,
        number,
        manifest: builder.manifest(snapshot).key,
        through: through && interim && { claim: refOf(through), manifest: interim.key },
      },
      { last },
    );
    if (interim) builder.addRollback('cleanup', interim.remove, { since: 'cleanup' });
    builder.notes.push(
      `${kindName(snapshot)} holds ${kindName(claim)} as ${inUse ? 'a power cut would have left it' : 'it was when the application had stopped'}. To restore it:`,
      shell`kubectl storage restore ${kindName(snapshot)} ${claim.metadata.name} --replace -n ${claim.metadata.namespace ?? ''}`,
    );
  }
}

import { canBeSnapshotted } from '../checks/snapshots.ts';
import { claimFor } from '../manifests/claims.ts';
import { apiGroup, KINDS, spell, type Kind } from '../model/kinds.ts';
import type { Claim, Custom, Volume } from '../model/objects.ts';
import { placeholder } from '../model/placeholders.ts';
import type { Stage } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { targetOf, type Draft } from './draft.ts';

export interface SnapshotOrder {
  /** The value of `--snapshot`: empty for the default class, and undefined for no snapshots. */
  className: string | undefined;
  stage: Stage;
  /** Each volume, and the claim that it is bound to at that point of the plan. */
  of: { claim: Claim; volume: Volume }[];
  /** Whether those claims are deleted before the application starts. */
  claimsGo?: boolean;
}

/** What planning must read for `--snapshot`. */
export function snapshotKinds(request: { snapshot?: string }): Kind[] {
  return request.snapshot === undefined ? [] : ['VolumeSnapshotClass'];
}

function restoreCommand(snapshot: Custom, claim: Claim, volume: Volume): string {
  const { name, namespace } = snapshot.metadata;
  const { apiVersion, kind, metadata, spec } = claimFor(volume, {
    name,
    namespace,
    marks: {},
    accessModes: claim.spec.accessModes,
  });
  const dataSource = { apiGroup: apiGroup(snapshot.apiVersion), kind: snapshot.kind, name };
  const restored = { apiVersion, kind, metadata, spec: { ...spec, volumeName: undefined, dataSource } };
  return shell`kubectl create -f - <<<${JSON.stringify(restored)}`;
}

/** Call it after the step that awaits release, and before any that starts a pod on the disks. */
export function takeSnapshots(
  draft: Draft,
  cluster: Snapshot,
  { className, stage, of, claimsGo }: SnapshotOrder,
): void {
  if (className === undefined) return;
  for (const [index, { claim, volume }] of of.entries()) {
    const number = index + 1;
    const snapshot: Custom = {
      apiVersion: KINDS.VolumeSnapshot.apiVersion,
      kind: 'VolumeSnapshot',
      metadata: { name: placeholder('SNAPSHOT', number), namespace: claim.metadata.namespace },
      spec: {
        source: { persistentVolumeClaimName: claim.metadata.name },
        ...(className && { volumeSnapshotClassName: className }),
      },
    };
    draft.findings.push(...canBeSnapshotted(cluster, volume, className));
    draft.add(stage, {
      action: 'snapshot',
      claim: targetOf(claim),
      volume: volume.metadata.name,
      number,
      manifest: draft.manifest(snapshot).key,
      untilReady: claimsGo,
    });
    draft.notes.push(
      `${spell(snapshot)} holds ${spell(claim)} as it was when the application had stopped. To restore it into a new claim:`,
      restoreCommand(snapshot, claim, volume),
    );
  }
}

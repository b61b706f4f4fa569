import type { Plan } from '../../engine/plan/plan.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { ref } from '../../kube/objects/kinds.ts';
import { warning } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { deletionAdvice } from '../../storage/cleanup-commands.ts';
import { holdingOfTemporaryClaim } from '../../storage/retirement.ts';
import type { CleanupRequest } from './request.ts';

function deleteVolumes(builder: PlanBuilder, { volumes }: CleanupRequest): void {
  for (const { name: volume, claim, successor, by, unmarked } of volumes)
    if (unmarked) builder.add('cleanup', { action: 'retire', volume, claims: [claim], successor, by });
  for (const { name: volume, claimUid, size, provisioned, keepsFolder, discards, ...more } of volumes) {
    // The engine lets a run start on an object outside its namespace only before the `swap` stage, so a volume of a
    // deleted namespace is handled in `prepare`.
    const stage = more.deletedNamespace ? 'prepare' : 'cleanup';
    const discardsData = discards !== undefined || undefined;
    for (const earlier of more.predecessors ?? [])
      builder.add(stage, { action: 'skip-successor', volume: earlier, successor: volume });
    builder.add(stage, {
      action: 'delete-volume',
      volume,
      claimUid,
      size,
      provisioned,
      keepsFolder,
      discardsData,
    });
    if (discards !== undefined)
      builder.findings.push(
        warning('data-discarded', `pv/${volume}`, `It may be the only copy of ${discards}.`),
      );
    const message = keepsFolder
      ? 'Its provisioner keeps its folder, perhaps as archived-NAME. That frees no space, and the folder is yours to delete.'
      : 'It was made by hand, so its disk stays, and is yours to delete.';
    if (!provisioned || keepsFolder)
      builder.findings.push(
        warning('disk-stays', `pv/${volume}`, message, [
          'First note where the disk is:',
          shell`kubectl describe pv ${volume}`,
        ]),
      );
  }
  if (volumes.length === 0) return;
  builder.add('cleanup', { action: 'await-deletion', volumes: volumes.map(({ name }) => name) });
  builder.undoWarnings.push(
    warning('no-way-back', '', 'This only ends the clean-up. What it has deleted stays deleted.'),
  );
}

function deleteClaims(builder: PlanBuilder, { claims }: CleanupRequest): void {
  for (const { name, uid, by, copy } of claims) {
    const object = { ...ref('PersistentVolumeClaim', name, builder.namespace), uid };
    builder.add('cleanup', { action: 'delete', object, wait: true, remark: 'but not its volume' });
    if (!copy) continue;
    const holds = holdingOfTemporaryClaim(by.command);
    builder.add('cleanup', {
      action: 'retire',
      volume: copy.volume,
      claims: [name],
      successor: copy.of,
      by,
      holds,
    });
    builder.notes.push(
      `pv/${copy.volume}, which pvc/${name} had, is now retired.`,
      ...deletionAdvice(builder.namespace, copy.volume, holds),
    );
  }
}

export function planCleanup({ namespace }: ClusterState, request: CleanupRequest): Plan {
  const builder = new PlanBuilder(request, ref('Namespace', namespace), namespace);
  deleteVolumes(builder, request);
  deleteClaims(builder, request);
  for (const { name, uid, version, volumes } of request.records)
    builder.add('cleanup', {
      action: 'remove-record',
      journal: { ...ref('ConfigMap', name, namespace), uid },
      version,
      volumes,
    });
  if (request.endsRollbackOf.length > 0) {
    const message = `Afterwards there is no rollback of the ${request.endsRollbackOf.join(', the ')}.`;
    builder.findings.push(warning('no-way-back', `namespace/${namespace}`, message));
  }
  return builder.build(`Clean up namespace ${namespace}`);
}

import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import type { Claim, Custom, Volume } from '../kube/objects/types.ts';
import { capacityOf } from '../kube/objects/volumes.ts';
import { parseJson, textAt } from '../lib/json.ts';
import * as z from 'zod/mini';

/**
 * An annotation on a VolumeSnapshot that describes its source volume. The snapshot API has no record of that once the
 * claim is gone.
 */
const SOURCE = `${OUR_PREFIX}source`;

const requirements = z.optional(
  z.array(z.object({ key: z.string(), operator: z.string(), values: z.optional(z.array(z.string())) })),
);
const sourceSchema = z.object({
  claim: z.string(),
  /** Used to find the claim again after it has been renamed. */
  volume: z.optional(z.string()),
  /** How many snapshots the operation took, so that we notice if one has been deleted. */
  setSize: z.optional(z.number()),
  driver: z.optional(z.string()),
  storageClassName: z.optional(z.string()),
  accessModes: z.optional(z.array(z.string())),
  volumeMode: z.optional(z.string()),
  size: z.string(),
  /** Where the volume could be mounted. A driver of local disks restores a snapshot nowhere else. */
  nodes: z.optional(
    z.object({
      nodeSelectorTerms: z.array(z.object({ matchExpressions: requirements, matchFields: requirements })),
    }),
  ),
});
export type SnapshotSource = z.infer<typeof sourceSchema>;

export function sourceAnnotation(claim: Claim, volume: Volume, setSize: number): Record<string, string> {
  const { csi, storageClassName, volumeMode, nodeAffinity } = volume.spec;
  const source: SnapshotSource = {
    claim: claim.metadata.name,
    volume: volume.metadata.name,
    setSize,
    driver: csi?.driver,
    storageClassName,
    accessModes: claim.spec.accessModes,
    volumeMode,
    size: capacityOf(volume),
    nodes: nodeAffinity?.required,
  };
  return { [SOURCE]: JSON.stringify(source) };
}

export function sourceOfSnapshot({ metadata }: Custom): SnapshotSource | undefined {
  return sourceSchema.safeParse(parseJson(metadata.annotations?.[SOURCE])).data;
}

/** The name of the claim that the snapshot was taken of. */
export function claimOfSnapshot(snapshot: Custom): string | undefined {
  return sourceOfSnapshot(snapshot)?.claim ?? textAt(snapshot.spec, ['source', 'persistentVolumeClaimName']);
}

import { kindName } from '../../kube/objects/kinds.ts';
import type { Claim, StorageClass } from '../../kube/objects/types.ts';
import { provisioningAnnotations } from '../../storage/manifests/claims.ts';
import { warning, type Finding } from '../../lib/findings.ts';

/** Says which of the claim's annotations are left out of `what`, a claim or template that gets a new volume. */
export function annotationsLeftOut(claim: Claim, what: string, storageClass?: StorageClass): Finding[] {
  const keys = provisioningAnnotations(claim, storageClass);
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

import { kindName } from '../../kube/objects/kinds.ts';
import { HOLD_FINALIZER } from '../../kube/objects/pods.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { type Finding, error } from '../../lib/findings.ts';

/** Kubernetes removes these by itself, once the object's pods or dependants have gone. The last is ours. */
const HARMLESS = ['kubernetes.io/pvc-protection', 'foregroundDeletion', 'orphan', HOLD_FINALIZER];

/** For an object that must be gone before the operation can go on. `judgedElsewhere` are further finalizers to pass over. */
export function foreignFinalizers(object: KubeObject, judgedElsewhere: string[] = []): Finding[] {
  const foreign =
    object.metadata.finalizers?.filter((one) => ![...HARMLESS, ...judgedElsewhere].includes(one)) ?? [];
  if (foreign.length === 0) return [];
  const message = `It has to be deleted, and stays Terminating until another controller removes the finalizer ${foreign.join(', ')}.`;
  const fix = 'Have that controller let go of it first. This plugin removes no finalizer but its own.';
  return [error('foreign-finalizer', kindName(object), message, fix)];
}

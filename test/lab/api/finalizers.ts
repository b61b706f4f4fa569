import type { KubeObject } from '../../../src/kube/objects/types.ts';
import { tolerate, type Api } from './client.ts';

export function hasFinalizer({ metadata }: KubeObject, finalizer: string): boolean {
  return metadata.finalizers?.includes(finalizer) ?? false;
}

/** Adds or removes one finalizer of a cluster-wide object, and leaves the others to their owners. */
export async function setFinalizer(
  api: Api,
  object: KubeObject,
  finalizer: string,
  wanted: boolean,
): Promise<void> {
  if (hasFinalizer(object, finalizer) === wanted) return;
  const metadata = { [wanted ? 'finalizers' : '$deleteFromPrimitiveList/finalizers']: [finalizer] };
  await api.patch(object.kind, object.metadata.name, { metadata }, 'strategic-merge').catch(tolerate(404));
}

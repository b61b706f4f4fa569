import { KINDS, kubectlArgs, refOf } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { type Advice, shell, script } from '../../lib/shell.ts';

/**
 * A command that deletes the object by its uid, so that pasting it again cannot delete a newer object of the same name.
 */
export function deletionCommand(object: KubeObject, ...more: string[]): Advice {
  // A controller may delete the object first, even between the two halves of the pipe.
  const flags = ['--ignore-not-found', ...more];
  const { uid, namespace = '' } = object.metadata;
  if (!uid) return shell`kubectl delete ${kubectlArgs(object)} ${flags}`;
  const kind = KINDS[refOf(object).kind].short;
  const path = `jsonpath={.items[?(@.metadata.uid=="${uid}")].metadata.name}`;
  const selection = [kind, '-n', namespace];
  const find = shell`kubectl get ${selection} --field-selector ${`metadata.name=${object.metadata.name}`} -o ${path}`;
  return script`${find} | xargs -r ${shell`kubectl delete ${selection} ${flags}`}`;
}

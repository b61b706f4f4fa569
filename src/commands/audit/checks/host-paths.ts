import { posix } from 'node:path';
import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { sharedStorageFinder } from '../../../kube/objects/shared-storage.ts';
import type { Volume } from '../../../kube/objects/types.ts';
import { SEPARATE_FROM } from '../../../kube/objects/writers.ts';
import { error, info, warning, type Finding } from '../../../lib/findings.ts';
import { type Invocation, shell, type Advice } from '../../../lib/shell.ts';
import {
  eachClaim,
  inNamespace,
  type NamespacedFinding,
  type Inventory,
} from '../../../workflow/inventory/inventory.ts';
import { suggestedClass } from './classes.ts';

/** A relative path starts from the working directory of the node's container runtime, which is usually the root. */
export function resolvedPath({ spec }: Volume): string | undefined {
  const path = spec.hostPath?.path;
  return path === undefined || /^[a-z]:/i.test(path) ? path : posix.resolve('/', path);
}

function hazardsOf(volume: Volume, sameFolder: Volume | undefined, fix: Advice | Advice[]): Finding[] {
  const [object, path, written = ''] = [kindName(volume), resolvedPath(volume), volume.spec.hostPath?.path];
  const findings: Finding[] = [];
  if (sameFolder) {
    const message = `It and ${kindName(sameFolder)} are the same folder, ${path}: each can overwrite or delete the other's data.`;
    findings.push(error('host-path-shared', object, message, fix));
  }
  if (!/^(\/|[a-z]:)/i.test(written)) {
    const message = `Its path, ${written}, is relative, so where the data lies depends on the node's runtime: probably ${path}.`;
    findings.push(warning('host-path-relative', object, message, fix));
  }
  return findings;
}

function tiedToNode(volume: Volume, fix: Advice): Finding {
  const folder = `It is the folder ${resolvedPath(volume)}`;
  if (volume.spec.nodeAffinity) {
    const message = `${folder} of one node: it has no replica, and is lost with that node.`;
    return info('host-path', kindName(volume), message, fix);
  }
  const message = `${folder} of whichever node runs the pod. It has no replica and does not follow the pod: on another node it is empty.`;
  return warning('host-path', kindName(volume), message, fix);
}

/** Volumes that are a folder of a node. */
export function checkHostPaths(storage: Inventory): NamespacedFinding[] {
  const folders = [...storage.volumes.values()].filter(({ spec }) => spec.hostPath);
  const sharersOf = sharedStorageFinder(folders);
  const sameFolderAs = (volume: Volume): Volume | undefined =>
    sharersOf(volume).find(({ isSame }) => isSame)?.volume;
  const target = suggestedClass(storage, new Set(folders.flatMap(({ spec }) => spec.storageClassName ?? [])));
  const describe = (volume: Volume): Invocation => shell`kubectl describe ${kindName(volume)}`;
  return [
    ...eachClaim(storage, ({ claim, volume, others }) => {
      if (!volume?.spec.hostPath) return [];
      const fix =
        target && others.length === 0
          ? shell`kubectl storage move ${kubectlArgs(claim)} --class ${target}`
          : describe(volume);
      const part = `If they are not meant to share files, annotate ${kindName(volume)} with ${SEPARATE_FROM}=${others.map((other) => other.volume.metadata.name).join()}, and move its claim.`;
      const cure = others.length > 0 ? [part, fix] : fix;
      return [...hazardsOf(volume, sameFolderAs(volume), cure), tiedToNode(volume, fix)];
    }),
    ...storage.unboundVolumes
      .filter(({ spec }) => spec.hostPath)
      .flatMap((volume) =>
        inNamespace(
          volume.spec.claimRef?.namespace,
          hazardsOf(volume, sameFolderAs(volume), describe(volume)),
        ),
      ),
  ];
}

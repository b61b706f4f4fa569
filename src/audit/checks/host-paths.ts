import { posix } from 'node:path';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { error, info, warning, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { groupBy } from '../../plumbing/lists.ts';
import { eachClaim, inNamespace, type AuditFinding, type AuditIndex } from '../audit-index.ts';
import { suggestedClass } from './classes.ts';

const ANY_NODE = '';

/** A relative path starts from the working directory of the node's container runtime, which is usually the root. */
export function resolvedPath({ spec }: Volume): string | undefined {
  const path = spec.hostPath?.path;
  return path === undefined || /^[a-z]:/i.test(path) ? path : posix.resolve('/', path);
}

function affinityOf({ spec }: Volume): string {
  return spec.nodeAffinity ? JSON.stringify(spec.nodeAffinity) : ANY_NODE;
}

/** Returns a lookup for another volume that has the same folder and can be on the same node. */
function sameFolderFinder(volumes: Volume[]): (volume: Volume) => Volume | undefined {
  const key = (volume: Volume, affinity?: string): string => JSON.stringify([resolvedPath(volume), affinity]);
  const groups = groupBy(volumes, (one) => [key(one), key(one, affinityOf(one))]);
  return (volume) => {
    const affinity = affinityOf(volume);
    const keys = affinity === ANY_NODE ? [key(volume)] : [key(volume, affinity), key(volume, ANY_NODE)];
    return keys.map((one) => groups.get(one)?.find((other) => other !== volume)).find(Boolean);
  };
}

function hazardsOf(volume: Volume, sameFolder: Volume | undefined, fix: string): Finding[] {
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

function tiedToNode(volume: Volume, fix: string): Finding {
  const folder = `It is the folder ${resolvedPath(volume)}`;
  if (volume.spec.nodeAffinity) {
    const message = `${folder} of one node: it has no replica, and is lost with that node.`;
    return info('host-path', kindName(volume), message, fix);
  }
  const message = `${folder} of whichever node runs the pod. It has no replica and does not follow the pod: on another node it is empty.`;
  return warning('host-path', kindName(volume), message, fix);
}

/** Volumes that are a folder of a node. */
export function checkHostPaths(storage: AuditIndex): AuditFinding[] {
  const folders = [...storage.volumes.values()].filter(({ spec }) => spec.hostPath);
  const sameFolderAs = sameFolderFinder(folders);
  const target = suggestedClass(storage, new Set(folders.flatMap(({ spec }) => spec.storageClassName ?? [])));
  const describe = (volume: Volume): string => shell`kubectl describe ${kindName(volume)}`;
  return [
    ...eachClaim(storage, ({ claim, volume }) => {
      if (!volume?.spec.hostPath) return [];
      const fix = target
        ? shell`kubectl storage move ${kubectlArgs(claim)} --class ${target}`
        : describe(volume);
      return [...hazardsOf(volume, sameFolderAs(volume), fix), tiedToNode(volume, fix)];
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

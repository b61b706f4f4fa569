import { kindName } from '../../kube/objects/kinds.ts';
import { containersOf } from '../../kube/objects/pods.ts';
import type { Claim, ClaimTemplate, PodSpec, Workload } from '../../kube/objects/types.ts';
import { error, type Finding, warning } from '../../lib/findings.ts';

/** Where a container has a volume: the path of its mount or device, and the folder that is mounted. */
export interface Use {
  container: string;
  isInit: boolean;
  path: string;
  subPath: string;
}

export function usesOf(spec: PodSpec, volumes: string[]): Use[] {
  return containersOf(spec).flatMap((one) => {
    const where = { container: one.name, isInit: !spec.containers.includes(one) };
    return [
      ...(one.volumeMounts ?? [])
        .filter(({ name }) => volumes.includes(name))
        .map(({ mountPath, subPath, subPathExpr }) => ({
          ...where,
          path: mountPath.replace(/\/+$/, ''),
          subPath: subPath || subPathExpr || '',
        })),
      ...(one.volumeDevices ?? [])
        .filter(({ name }) => volumes.includes(name))
        .map(({ devicePath }) => ({ ...where, path: devicePath, subPath: '' })),
    ];
  });
}

/** Checks that the new pod mounts the claim where the old pod does. `template` is the claim's new template, if any. */
export function compareMounts(
  claim: Claim,
  template: ClaimTemplate | undefined,
  uses: [before: Use[], after: Use[]],
): Finding[] {
  const mode = template?.spec?.volumeMode ?? 'Filesystem';
  if (template && mode !== (claim.spec.volumeMode ?? 'Filesystem')) {
    const message = `Template ${template.metadata?.name} wants a ${mode} volume, and this is not one.`;
    return [error('volume-mode', kindName(claim), message, 'Correct volumeMode in the template.')];
  }
  const [was = [], will = []] = uses.map((some) => [
    ...new Set(some.map(({ path, subPath }) => (subPath ? `${path} (subPath ${subPath})` : path))),
  ]);
  if (was.every((use) => will.includes(use))) return [];
  const message = `It is mounted at ${was.join(', ')}, and will be at ${will.join(', ') || 'no path'}. The application may not find its data.`;
  return [
    warning('mount-changes', kindName(claim), message, 'Compare mountPath and subPath in the two versions.'),
  ];
}

export function templateStartsEmpty(replacement: Workload, template: string): Finding {
  const message = `No claim goes to template ${template}, so it starts empty.`;
  const fix = 'If one should, say which with --template VOLUME=NAME.';
  return warning('template-empty', kindName(replacement), message, fix);
}

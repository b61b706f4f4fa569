import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { formatBytes, quantity } from '../../../kube/objects/quantity.ts';
import type { StatefulSet, Volume } from '../../../kube/objects/types.ts';
import { capacityOf, classOfClaim, requestOf, templateClaims } from '../../../kube/objects/volumes.ts';
import { info, warning, type Finding } from '../../../lib/findings.ts';
import { sum } from '../../../lib/lists.ts';
import { shell } from '../../../lib/shell.ts';
import { claimSettled } from '../../../planning/checks/claims.ts';
import {
  eachClaim,
  eachWorkload,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
} from '../../../workflow/inventory/inventory.ts';
import { suggestedClass } from './classes.ts';

/** Drivers round a request up, often to a whole gibibyte, so a smaller difference is not reported. */
const ROUNDING_BYTES = quantity('1Gi');

export function sizeOfAll(volumes: Volume[]): string {
  return formatBytes(sum(volumes.map((volume) => quantity(capacityOf(volume)))));
}

export function canGrow({ classes }: Inventory, { claim }: ClaimUsage): boolean {
  return classes.get(classOfClaim(claim) ?? '')?.allowVolumeExpansion === true;
}

function muchSmaller(usage: ClaimUsage, storage: Inventory): Finding[] {
  const { claim, volume } = usage;
  const request = requestOf(claim);
  const capacity = volume ? capacityOf(volume) : String(claim.status?.capacity?.storage ?? 0);
  if (quantity(capacity) < 2 * quantity(request) || quantity(capacity) - quantity(request) < ROUNDING_BYTES)
    return [];
  const target = suggestedClass(storage);
  const patch = JSON.stringify({ spec: { resources: { requests: { storage: capacity } } } });
  const fix = canGrow(storage, usage)
    ? shell`kubectl patch ${kubectlArgs(claim)} -p ${patch}`
    : target
      ? [
          `If ${request} is enough:`,
          shell`kubectl storage move ${kubectlArgs(claim)} --class ${target} --size ${request}`,
        ]
      : shell`kubectl describe ${kubectlArgs(claim)}`;
  const message = `It asks for ${request} and its volume has ${capacity}. Recreated from its manifest, it could be too small for its data.`;
  return [info('claim-smaller', kindName(claim), message, fix)];
}

function resizeUnfinished({ state, claim, pods, inOperation }: ClaimUsage): Finding[] {
  if (inOperation || !claimSettled(state, claim).some(({ id }) => id === 'resize-in-progress')) return [];
  const size = String(claim.status?.capacity?.storage ?? 0);
  const message =
    quantity(size) < quantity(requestOf(claim))
      ? `It asks for ${requestOf(claim)}, and still has ${size}.`
      : `It has ${size}, but its conditions say that a resize has not ended.`;
  // `resize` would find the disk grown, and leave the file system as it is.
  const awaitsMount =
    pods.length === 0 &&
    claim.status?.conditions?.some(
      ({ type, status }) => type === 'FileSystemResizePending' && status === 'True',
    );
  const fix = awaitsMount
    ? 'Its disk has grown. Start a pod that mounts it, and its file system grows too.'
    : shell`kubectl storage resize ${kubectlArgs(claim)} --size ${requestOf(claim)}`;
  return [warning('resize-in-progress', kindName(claim), message, fix)];
}

function templatesSmaller(statefulSet: StatefulSet, usages: ClaimUsage[], storage: Inventory): Finding[] {
  const claims = templateClaims(
    statefulSet,
    usages.filter((one) => canGrow(storage, one) && !one.inOperation).map(({ claim }) => claim),
  );
  return (statefulSet.spec.volumeClaimTemplates ?? []).flatMap((template) => {
    const name = template.metadata?.name ?? '';
    const largest = claims
      .filter((one) => one.template === name)
      .map(({ claim }) => requestOf(claim))
      .reduce((a, b) => (quantity(b) > quantity(a) ? b : a), requestOf(template));
    if (largest === requestOf(template)) return [];
    const message = `Its template ${name} asks for ${requestOf(template)} and one of its claims for ${largest}, so a new replica gets the smaller size.`;
    const fix = shell`kubectl storage resize ${kubectlArgs(statefulSet)} --template ${name} --size ${largest}`;
    return info('template-smaller', kindName(statefulSet), message, fix);
  });
}

/** Claims whose request differs from their volume's capacity or from their template. */
export function checkSizes(storage: Inventory): NamespacedFinding[] {
  return [
    ...[resizeUnfinished, muchSmaller].flatMap((check) => eachClaim(storage, check)),
    ...eachWorkload(storage, (workload, usages) =>
      templatesSmaller(workload as StatefulSet, usages, storage),
    ),
  ];
}

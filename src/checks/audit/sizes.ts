import { info, warning, type Finding } from '../../model/findings.ts';
import { address, spell } from '../../model/kinds.ts';
import type { StatefulSet, Volume } from '../../model/objects.ts';
import { formatBytes, quantity } from '../../model/quantity.ts';
import { shell } from '../../model/shell.ts';
import { classOfClaim, capacityOf, requestOf, templateClaims } from '../../model/volumes.ts';
import { claimSettled } from '../claims.ts';
import { suggestedClass } from './classes.ts';
import { eachHolding, holdingsByWorkload, within } from './estate.ts';
import type { AuditFinding, Estate, Holding } from './estate.ts';

/** Drivers round a request up, often to a whole gibibyte; that is no finding. */
const ROUNDING_BYTES = quantity('1Gi');

export function sizeOfAll(volumes: Volume[]): string {
  return formatBytes(volumes.reduce((total, volume) => total + quantity(capacityOf(volume)), 0));
}

function canGrow({ classes }: Estate, { claim }: Holding): boolean {
  return classes.get(classOfClaim(claim) ?? '')?.allowVolumeExpansion === true;
}

function muchSmaller(holding: Holding, estate: Estate): Finding[] {
  const { claim, volume } = holding;
  const [request, capacity] = [
    requestOf(claim),
    volume ? capacityOf(volume) : String(claim.status?.capacity?.storage ?? 0),
  ];
  if (quantity(capacity) < 2 * quantity(request) || quantity(capacity) - quantity(request) < ROUNDING_BYTES)
    return [];
  const target = suggestedClass(estate);
  const patch = JSON.stringify({ spec: { resources: { requests: { storage: capacity } } } });
  const fix = canGrow(estate, holding)
    ? shell`kubectl patch ${address(claim)} -p ${patch}`
    : target
      ? [
          `If ${request} is enough:`,
          shell`kubectl storage move ${address(claim)} --class ${target} --size ${request}`,
        ]
      : shell`kubectl describe ${address(claim)}`;
  const message = `It asks for ${request} and its volume has ${capacity}. Made anew from its manifest, it could be too small for its data.`;
  return [info('claim-smaller', spell(claim), message, fix)];
}

function resizeUnfinished({ snapshot, claim, inOperation }: Holding): Finding[] {
  if (inOperation || !claimSettled(snapshot, claim).some(({ id }) => id === 'resize-in-progress')) return [];
  const message = `It asks for ${requestOf(claim)}, and still has ${String(claim.status?.capacity?.storage ?? 0)}.`;
  const fix = shell`kubectl storage resize ${address(claim)} --size ${requestOf(claim)}`;
  return [warning('resize-in-progress', spell(claim), message, fix)];
}

function templatesSmaller(statefulSet: StatefulSet, holdings: Holding[], estate: Estate): Finding[] {
  const claims = templateClaims(
    statefulSet,
    holdings.filter((one) => canGrow(estate, one) && !one.inOperation).map(({ claim }) => claim),
  );
  return (statefulSet.spec.volumeClaimTemplates ?? []).flatMap((template) => {
    const name = template.metadata?.name ?? '';
    const largest = claims
      .filter((one) => one.template === name)
      .map(({ claim }) => requestOf(claim))
      .reduce((a, b) => (quantity(b) > quantity(a) ? b : a), requestOf(template));
    if (largest === requestOf(template)) return [];
    const message = `Its template ${name} asks for ${requestOf(template)} and a claim of it for ${largest}, so a new replica gets the smaller.`;
    const fix = shell`kubectl storage resize ${address(statefulSet)} --template ${name} --size ${largest}`;
    return info('template-smaller', spell(statefulSet), message, fix);
  });
}

/** Sizes that disagree. */
export function checkSizes(estate: Estate): AuditFinding[] {
  return [
    ...[resizeUnfinished, muchSmaller].flatMap((check) => eachHolding(estate, check)),
    ...[...holdingsByWorkload(estate)].flatMap(([user, holdings]) =>
      within(user.metadata.namespace, templatesSmaller(user as StatefulSet, holdings, estate)),
    ),
  ];
}

import type { ClaimUsage } from '../../workflow/inventory/inventory.ts';
import { rowOf, type VolumeRow } from '../audit/report.ts';
import type { WizardContext } from './task.ts';

export function boundClaims({ storage }: WizardContext): [ClaimUsage, VolumeRow][] {
  return [...storage.usages.values()]
    .filter(({ claim }) => claim.status?.phase === 'Bound')
    .map((usage) => [usage, rowOf(usage)]);
}

export function claimNames({ storage }: WizardContext): Set<string> {
  return new Set(storage.objects.PersistentVolumeClaim?.map(({ metadata }) => metadata.name));
}

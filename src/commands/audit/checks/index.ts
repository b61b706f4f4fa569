import { KINDS } from '../../../kube/objects/kinds.ts';
import { bySeverity, warning } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { shell } from '../../../lib/shell.ts';
import { checkOutcomes } from '../../../workflow/inventory/idle-data.ts';
import type { NamespacedFinding, Inventory } from '../../../workflow/inventory/inventory.ts';
import { checkAttachments } from './attachments.ts';
import { checkBinding } from './binding.ts';
import { checkClasses } from './classes.ts';
import { checkDeletion } from './deletion.ts';
import { checkFileOwnership } from './file-ownership.ts';
import { checkFullness } from './fullness.ts';
import { checkHostPaths } from './host-paths.ts';
import { checkIdle } from './idle.ts';
import { checkInTree } from './in-tree.ts';
import { checkOperations } from './operations.ts';
import { checkSharing } from './sharing.ts';
import { checkSizes } from './sizes.ts';

function checkPermissions({ unreadable, namespace }: Inventory): NamespacedFinding[] {
  if (unreadable.length === 0) return [];
  const names = unreadable.map((kind) => KINDS[kind].plural).sort();
  const example = unreadable.includes('PersistentVolume') ? ', such as what a deletion would destroy,' : '';
  const message = `You may not list ${names.join(', ')}, so the checks that need them${example} were not made.`;
  const fix = shell`kubectl auth can-i --list ${namespace ? ['-n', namespace] : []}`;
  return [warning('checks-incomplete', '', message, fix)];
}

const CHECKS = [
  checkOperations,
  checkOutcomes,
  checkBinding,
  checkAttachments,
  checkSharing,
  checkHostPaths,
  checkDeletion,
  checkFullness,
  checkFileOwnership,
  checkIdle,
  checkSizes,
  checkClasses,
  checkInTree,
  checkPermissions,
];

/** Most serious first, and grouped by finding id. */
export function auditFindings(storage: Inventory): NamespacedFinding[] {
  const byId = groupBy(
    CHECKS.flatMap((check) => check(storage)),
    ({ id }) => [id],
  );
  return bySeverity([...byId.values()].flat());
}

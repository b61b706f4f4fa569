import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import type { StorageClass } from '../../../kube/objects/types.ts';
import { defaultMarks, provisions, classOfClaim } from '../../../kube/objects/volumes.ts';
import { warning } from '../../../lib/findings.ts';
import { shell, type Invocation, type Advice, withArgs } from '../../../lib/shell.ts';
import { type SnapshotGoal, isSnapshotQuicker } from '../../../planning/snapshot-method.ts';
import type { NamespacedFinding, Inventory, ClaimUsage } from '../../../workflow/inventory/inventory.ts';

/** The newest first, which is the one that Kubernetes picks. */
export function defaultClasses({ classes }: Inventory): StorageClass[] {
  const created = ({ metadata }: StorageClass): string => metadata.creationTimestamp ?? '';
  return [...classes.values()]
    .filter((one) => defaultMarks(one).length > 0)
    .sort((a, b) => created(b).localeCompare(created(a)));
}

/** A class to suggest in advice. It must have a provisioner; a default class is preferred. */
export function suggestedClass(
  storage: Inventory,
  unfit: ReadonlySet<string> = new Set(),
): string | undefined {
  return [...defaultClasses(storage), ...storage.classes.values()].find(
    (one) => provisions(one) && !unfit.has(one.metadata.name),
  )?.metadata.name;
}

export function checkClasses(storage: Inventory): NamespacedFinding[] {
  const [newest, ...older] = defaultClasses(storage);
  const message = `It is a default class, and so is ${newest?.metadata.name}. A claim with no class gets the newer one; before Kubernetes 1.26 it is rejected.`;
  return older.map((one) => {
    const fix = shell`kubectl annotate ${kubectlArgs(one)} ${defaultMarks(one).map((mark) => `${mark}-`)}`;
    return warning('two-defaults', kindName(one), message, fix);
  });
}

/** A second way to run an advised move, if it is open and should have a shorter downtime. */
export function alsoBySnapshot(
  { claim, volume }: ClaimUsage,
  storage: Inventory,
  move: Invocation,
  { className = classOfClaim(claim) ?? '', size }: Partial<SnapshotGoal> = {},
): Advice[] {
  const isOpen = volume && isSnapshotQuicker(storage, volume, { className, size });
  if (!isOpen) return [move];
  const bySnapshot = withArgs(move, '--method', 'snapshot');
  return claim.spec.volumeMode === 'Block'
    ? [bySnapshot]
    : [move, 'Or, with a shorter downtime if its files are large and busy:', bySnapshot];
}

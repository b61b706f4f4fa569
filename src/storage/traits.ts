/**
 * Facts about an operation, for shared code that has only the command's name from a stamp or a journal. Each operation
 * declares its traits in its own `operation.ts`. With none, it is taken to stop pods and to have a rollback.
 */
export interface Traits {
  /**
   * An earlier operation can be rolled back without rolling this one back first, because this one changes nothing that
   * the rollback needs.
   */
  isIndependent?: boolean;
  /** Once it is complete, it cannot be rolled back. */
  isFinal?: boolean;
  /** A rollback loses nothing and ends the outage, so every failure is rolled back without asking. */
  rollsBackOnFailure?: boolean;
  /** It restarts no pod, so the application stays up even if the operation is interrupted. */
  leavesPodsAlone?: boolean;
  /** It puts another workload in the place of its subject, and leaves the data on the same volumes. */
  replacesSubject?: boolean;
  /** It gives a claim another name, and changes the workloads that mount it. */
  renamesClaim?: boolean;
  /** Its rollback still works after a later operation has copied the data to another volume. */
  followsCopies?: boolean;
  /** It leaves volumes `Retain` on purpose, so a rollback of an earlier operation does not set them back. */
  keepsVolumesRetained?: boolean;
  /**
   * Setting reclaim and retention policies is the operation's purpose. Other operations set them only as a precaution,
   * and restore them.
   */
  onlySetsPolicies?: boolean;
  /** It creates a volume again for the same disk, after a temporary claim has tried the new description on a twin. */
  makesTwins?: boolean;
  /**
   * It fills a temporary claim, perhaps in another namespace or cluster than its journal's, and gives that a name of its
   * own. The source stays in use.
   */
  keepsSource?: boolean;
  /** It provisions a volume under a temporary claim, and fills it with a copy of the old volume, or from a snapshot. */
  fillsNewVolume?: 'copy' | 'restored';
}

let declared: Map<string, Traits> | undefined;

/**
 * Called once by `commands/index.ts`. The traits are passed in because the code that reads them may not import the
 * commands.
 */
export function declareTraits(byCommand: Map<string, Traits>): void {
  declared = byCommand;
}

/** An unknown command, such as one from a newer version of the plugin, has no traits. */
export function traitsOf({ command }: { command: string }): Traits {
  if (!declared) throw new Error('Import commands/index.ts first: it declares the traits of the operations.');
  return declared.get(command) ?? {};
}

import type { NameSource } from './names.ts';

/** What the Tab key offers for a command. The command's class declares it, and oclif copies it into the manifest. */
export interface Completion {
  /** For each operand in turn, where its names come from. */
  operands?: NameSource[][];
  /** After the last operand, the list begins again. */
  repeats?: boolean;
  /** The kind, such as `deploy`, that a name without a kind means. */
  bareKind?: string;
  takesFile?: boolean;
  /** For a flag that takes other names here than in other commands. */
  flags?: Record<string, NameSource>;
}

export const CLAIMS_AND_OWNERS: NameSource[] = ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'];

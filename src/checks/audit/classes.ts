import { warning } from '../../model/findings.ts';
import { address, spell } from '../../model/kinds.ts';
import type { StorageClass } from '../../model/objects.ts';
import { shell } from '../../model/shell.ts';
import { provisions } from '../../model/volumes.ts';
import type { AuditFinding, Estate } from './estate.ts';

const DEFAULT_MARKS = [
  'storageclass.kubernetes.io/is-default-class',
  'storageclass.beta.kubernetes.io/is-default-class',
];

function defaultMarks({ metadata }: StorageClass): string[] {
  return DEFAULT_MARKS.filter((mark) => metadata.annotations?.[mark] === 'true');
}

/** The newest first, which is the one that Kubernetes picks. */
export function defaultClasses({ classes }: Estate): StorageClass[] {
  const created = ({ metadata }: StorageClass): string => metadata.creationTimestamp ?? '';
  return [...classes.values()]
    .filter((one) => defaultMarks(one).length > 0)
    .sort((a, b) => created(b).localeCompare(created(a)));
}

/** A class to offer in a fix: one that makes volumes, and the default if that does. */
export function suggestedClass(estate: Estate, unfit: ReadonlySet<string> = new Set()): string | undefined {
  return [...defaultClasses(estate), ...estate.classes.values()].find(
    (one) => provisions(one) && !unfit.has(one.metadata.name),
  )?.metadata.name;
}

export function checkClasses(estate: Estate): AuditFinding[] {
  const [newest, ...older] = defaultClasses(estate);
  return older.map((one) =>
    warning(
      'two-defaults',
      spell(one),
      `It is a default class, and so is ${newest?.metadata.name}. A claim that names none gets the newer, or before Kubernetes 1.26 is rejected.`,
      shell`kubectl annotate ${address(one)} ${defaultMarks(one).map((mark) => `${mark}-`)}`,
    ),
  );
}

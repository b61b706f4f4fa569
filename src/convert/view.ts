import { kindName } from '../kube/objects/kinds.ts';
import type { Finding } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import { findingsView } from '../ui/findings-view.ts';
import type { Screen } from '../ui/screen.ts';
import type { Converted } from './plan.ts';

export interface ConvertOutcome {
  converted: Converted[];
  findings: Finding[];
  saved: string[];
  /** The `-f` arguments, if the files were rewritten in place. Empty if the result was printed. */
  sources: string[];
  otherReplicas?: string;
}

function summary({ deployment, statefulSet, service, claims }: Converted, arrow: string): string {
  return [
    `${kindName(deployment)} ${arrow} ${kindName(statefulSet)}`,
    ...claims.map(({ claim, newName }) =>
      newName === claim.metadata.name ? `${kindName(claim)} kept` : `${kindName(claim)} ${arrow} pvc/${newName}`,
    ),
    ...(service ? [`${kindName(service)} added`] : []),
  ].join(', ');
}

const MIGRATE_FIRST =
  'Migrate the live workload before you commit or apply this: applied first, it can start on an empty volume, and a sync can delete the old one.';

function migrateCommand(args: string[], statefulSet: string, sources: string[]): string {
  if (sources.length <= 1) return shell`kubectl storage migrate ${args} --to ${sources[0] ?? 'FILE'}`;
  // Files that are already converted pass through convert unchanged, as one stream.
  const files = sources.flatMap((source) => ['-f', source]);
  return shell`kubectl storage migrate ${args} --to <(kubectl storage convert ${files} --deployment ${statefulSet})`;
}

function migration(
  { deployment, statefulSet }: Converted,
  { sources, otherReplicas }: ConvertOutcome,
): string {
  const { name, namespace } = deployment.metadata;
  const args = [name, ...(namespace ? ['-n', namespace] : [])];
  if (otherReplicas) args.push('--other-replicas', otherReplicas);
  return migrateCommand(args, statefulSet.metadata.name, sources);
}

/** The interrupted run never printed its advice, and the files no longer have its Deployments' names. */
export function finishedView(screen: Screen, rewritten: { path: string }[], sources: string[]): string[] {
  return [
    ...screen.paragraph('Finished a conversion that was interrupted.'),
    ...rewritten.flatMap(({ path }) => screen.paragraph(`Rewrote ${path}.`)),
    '',
    ...screen.advice([
      `${MIGRATE_FIRST} For each Deployment that was converted, run:`,
      migrateCommand(['DEPLOYMENT', '-n', 'NAMESPACE'], 'STATEFULSET', sources),
    ]),
  ];
}

export function convertView(screen: Screen, outcome: ConvertOutcome): string[] {
  const { converted, findings, saved, sources } = outcome;
  if (converted.length === 0)
    return screen.paragraph('Nothing to convert: no Deployment with a claim is left.');
  const first = sources.length > 0 ? 'Run:' : 'Save the output as FILE, and run:';
  return [
    ...converted.flatMap((each) => screen.paragraph(summary(each, screen.symbols.arrow), '', '  ')),
    ...saved.flatMap((path) => screen.paragraph(`Rewrote ${path}.`)),
    ...findingsView(screen, findings),
    '',
    ...screen.advice([`${MIGRATE_FIRST} ${first}`, ...converted.map((each) => migration(each, outcome))]),
  ];
}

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
  /** What now holds the result; nothing if it was printed. */
  sources: string[];
  otherReplicas?: string;
}

function summary({ deployment, statefulSet, service, claims }: Converted, arrow: string): string {
  return [
    `${kindName(deployment)} ${arrow} ${kindName(statefulSet)}`,
    ...claims.map(({ claim, template, newName }) =>
      template === undefined ? `${kindName(claim)} kept` : `${kindName(claim)} ${arrow} pvc/${newName}`,
    ),
    ...(service ? [`${kindName(service)} added`] : []),
  ].join(', ');
}

function migration(
  { deployment: { metadata }, statefulSet }: Converted,
  { sources, otherReplicas }: ConvertOutcome,
): string {
  const subject = [
    metadata.name,
    ...(metadata.namespace ? ['-n', metadata.namespace] : []),
    ...(otherReplicas ? ['--other-replicas', otherReplicas] : []),
  ];
  if (sources.length <= 1) return shell`kubectl storage migrate ${subject} --to ${sources[0] ?? 'FILE'}`;
  // Files that are already converted pass through convert unchanged, as one stream.
  const files = [...sources.flatMap((source) => ['-f', source]), '--deployment', statefulSet.metadata.name];
  return shell`kubectl storage migrate ${subject} --to <(kubectl storage convert ${files})`;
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
    ...screen.advice([
      `Migrate the live workload before you commit or apply this: applied first, it can start on an empty volume, and a sync can delete the old one. ${first}`,
      ...converted.map((each) => migration(each, outcome)),
    ]),
  ];
}

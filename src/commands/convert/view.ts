import { findingsView } from '../../cli/views/findings-view.ts';
import type { Screen } from '../../cli/views/screen.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { bySeverity, type Finding } from '../../lib/findings.ts';
import { shell, type Script, type Invocation } from '../../lib/shell.ts';
import type { Rewrite } from '../../yaml/rewrite.ts';
import type { Converted } from './plan.ts';
import type { ConvertOptions } from './selection.ts';

export interface ConvertOutcome {
  conversions: {
    converted: Converted;
    /** The value for `migrate --to`. Absent if there is no data to migrate. */
    to?: string | Script;
    /** With -k, the kustomization that builds this Deployment. */
    folder?: string;
  }[];
  findings: Finding[];
  changed: Rewrite[];
}

function summary({ deployment, statefulSet, service, claims }: Converted, arrow: string): string {
  return [
    `${kindName(deployment)} ${arrow} ${kindName(statefulSet)}`,
    ...claims.map(({ claim, newName }) =>
      newName === claim.metadata.name
        ? `${kindName(claim)} kept`
        : `${kindName(claim)} ${arrow} pvc/${newName}`,
    ),
    ...(service ? [`${kindName(service)} added`] : []),
  ].join(', ');
}

const MIGRATE_FIRST =
  'Migrate the live workload before you commit or apply these files. If they are applied first, the StatefulSet can start on an empty volume, and a sync can delete the old volume.';

function migration(
  { deployment }: Converted,
  to: string | Script,
  { otherReplicas }: ConvertOptions,
): Invocation {
  const { name, namespace } = deployment.metadata;
  const args = [name, ...(namespace ? ['-n', namespace] : [])];
  if (otherReplicas) args.push('--other-replicas', otherReplicas);
  return shell`kubectl storage migrate ${args} --to ${to}`;
}

function commandsToRun({ conversions }: ConvertOutcome, options: ConvertOptions): Invocation[] {
  return conversions.flatMap(({ converted, to }) => (to ? migration(converted, to, options) : []));
}

export function convertView(screen: Screen, outcome: ConvertOutcome, options: ConvertOptions): string[] {
  const { conversions, findings, changed } = outcome;
  const { inPlace } = options;
  if (conversions.length === 0)
    return screen.paragraph('Nothing to convert: no Deployment with a claim is left.');
  // -k prints the built objects and not the files, so list the files that would change.
  const listed = inPlace || conversions.some(({ folder }) => folder) ? changed : [];
  return [
    ...conversions.flatMap(({ converted, folder }) =>
      screen.paragraph((folder ? `${folder}: ` : '') + summary(converted, screen.symbols.arrow), '', '  '),
    ),
    ...listed.flatMap(({ file }) =>
      screen.paragraph(`${inPlace ? 'Rewrote' : '--in-place would rewrite'} ${file.path}.`),
    ),
    ...findingsView(screen, bySeverity(findings.filter(({ id }) => inPlace || id !== 'file-emptied'))),
    '',
    ...screen.advice([
      `${MIGRATE_FIRST} ${inPlace ? 'Run:' : 'Save the output as FILE, and run:'}`,
      ...commandsToRun(outcome, options),
    ]),
  ];
}

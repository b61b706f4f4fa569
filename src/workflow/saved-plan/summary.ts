// The text at the top of a saved plan. It is made from the rest of the file alone, so that `apply` can make it again and
// refuse a file whose summary says something else. A change of its words needs a new SAVED_PLAN_VERSION.
import { count, oneLine, wrap } from '../../cli/views/text.ts';
import { workloadTable } from '../../cli/views/workload-table.ts';
import { leftOutOf, operationsToRun, type SavedOperation, type SavedPlan } from '../../engine/plan/saved.ts';
import { groupBy, sum } from '../../lib/lists.ts';
import { adviceText, shell } from '../../lib/shell.ts';

/** YAML indents the summary by two columns. */
const WIDTH = 78;
const WARNINGS_SHOWN = 3;

type Summarized = Pick<SavedPlan, 'namespace' | 'command' | 'arguments' | 'operations' | 'leftOut'>;

function paragraph(text: string, indent = '', hanging = indent): string[] {
  return wrap(oneLine(text), WIDTH, indent, hanging);
}

/** The reclaim policies that the volumes end with. Each of an operation's `volumes` ends in "(SIZE, POLICY)". */
function policiesOf({ volumes = [] }: SavedOperation): string {
  return [...new Set(volumes.map((line) => /(\w+)\)$/.exec(line)?.[1] ?? '?'))].join(',') || '-';
}

function outageOf({ subject, outages = [] }: SavedOperation): string {
  if (outages.length > 1) return `${outages.length}, one replica each`;
  if (outages.length === 0) return 'none';
  return outages[0] === subject ? '1' : `1, of ${outages[0]}`;
}

function totalOf(operations: SavedOperation[]): string {
  const outages = operations.flatMap((operation) => operation.outages ?? []).length;
  const deleted = sum(operations.map(({ deletesVolumes = 0 }) => deletesVolumes));
  const what = operations.length === 1 ? operations[0]?.title : count(operations.length, 'operation');
  const deletion = deleted > 0 ? ` It deletes ${count(deleted, 'volume')} for good.` : '';
  return `${what}, with ${outages > 0 ? count(outages, 'outage') : 'no outage'}.${deletion}`;
}

function warningsOf(operations: SavedOperation[]): string[] {
  const all = operations.flatMap(({ namespace, warnings = [] }) =>
    warnings.map((warning) => ({
      ...warning,
      object: warning.object && `${warning.object} in ${namespace}`,
    })),
  );
  const lines = [...groupBy(all, ({ id }) => [id])].flatMap(([id, ofId]) => {
    const texts = [...groupBy(ofId, ({ message }) => [message])].map(([message, same]) => {
      const objects = [...new Set(same.map(({ object }) => object))].join(', ');
      return `- ${objects && `${objects}: `}${message} [${id}]`;
    });
    const more = texts.length - WARNINGS_SHOWN;
    return more > 1 ? [...texts.slice(0, WARNINGS_SHOWN), `- and ${more} more below [${id}]`] : texts;
  });
  return lines.length > 0
    ? ['Warnings:', ...lines.flatMap((line) => paragraph(line, '', '  '))]
    : ['No warnings.'];
}

/** What an approver needs: the command, a row for each workload, the outages and the warnings. */
export function summaryOf(plan: Summarized): string[] {
  const operations = operationsToRun(plan);
  const rows = operations.map((operation) => [
    operation.namespace,
    operation.subject,
    String(operation.volumes?.length ?? '-'),
    policiesOf(operation),
    outageOf(operation),
  ]);
  const header = ['NAMESPACE', 'WORKLOAD', 'VOLUMES', 'POLICY AFTER', 'OUTAGES'];
  const leftOut = leftOutOf(plan).flatMap(({ namespace, subject, refused = [] }) =>
    paragraph(`- ${subject} in ${namespace}. ${refused.join(' ')}`, '', '  '),
  );
  const command = shell`kubectl storage ${plan.command} ${plan.arguments}`;
  return [
    ...paragraph(`Saved in namespace ${plan.namespace} from: ${adviceText(command)}`, '', '  '),
    ...paragraph(totalOf(operations)),
    '',
    ...(rows.length > 0 ? [...workloadTable([header, ...rows], WIDTH), ''] : []),
    ...warningsOf(operations),
    ...(leftOut.length > 0 ? ['', 'Refused, and left out of this plan:', ...leftOut] : []),
  ];
}

/** Only the words count, so that an editor or another version may break the lines elsewhere. */
export function hasTrueSummary(plan: SavedPlan): boolean {
  // Earlier versions record no outages, so a summary in one could deny them.
  if (plan.version < 3) return plan.summary === undefined;
  const wordsOf = (lines: string[]): string => lines.join(' ').trim().replace(/\s+/g, ' ');
  return wordsOf([plan.summary ?? []].flat()) === wordsOf(summaryOf(plan));
}

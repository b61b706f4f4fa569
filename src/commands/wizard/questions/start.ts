import { promptScreen as screen } from '../../../cli/views/prompts.ts';
import { count, NONE, oneLine } from '../../../cli/views/text.ts';
import type { VolumeRow } from '../../audit/report.ts';
import type { OperationSummary } from '../../../engine/journal/summary.ts';
import { isDnsLabel } from '../../../kube/objects/names.ts';
import { formatBytes, quantity } from '../../../kube/objects/quantity.ts';
import { sum } from '../../../lib/lists.ts';
import type { NamespacedFinding } from '../../../workflow/inventory/inventory.ts';
import { askText } from './ask-text.ts';
import { choose, pick, type Choice } from './choose.ts';
import { tell } from './history.ts';

/** A Deployment that has claims. */
export interface Candidate {
  name: string;
  volumes: VolumeRow[];
  /** Its most serious finding. */
  risk?: NamespacedFinding;
}

export type Exit = 'namespace' | 'other-task';

const OTHER_TASKS = '(audit, resize, move, snapshot and more)';
const RISKS = { error: 'high', warning: 'medium', info: 'low' };

export function showContext(context: string, namespace: string): Promise<void> {
  const [where, which] = [context, namespace].map((name) => screen.style('bold', oneLine(name)));
  return tell([`Context ${where}, namespace ${which}.`]);
}

export function showSafetyNote(): Promise<void> {
  return tell([
    screen.style('dim', 'Nothing changes until you have seen a plan and said yes. Ctrl-C leaves.'),
  ]);
}

export async function askAboutUnfinished(
  operation: OperationSummary,
): Promise<'resume' | 'rollback' | undefined> {
  const { subject, command, rollingBack, error } = operation;
  if (error) await tell(screen.paragraph(`${subject}: ${error}`));
  const back: Choice<'rollback'> = {
    value: 'rollback',
    cells: ['Roll back', 'put things back as they were'],
  };
  return choose<'resume' | 'rollback' | undefined>(
    `The ${rollingBack ? 'rollback' : command} of ${subject} is not finished.`,
    [
      { value: 'resume', cells: ['Resume', 'go on from where it stopped'] },
      ...(rollingBack ? [] : [back]),
      { value: undefined, cells: ['Leave it', 'do something else'] },
    ],
  );
}

function candidateChoice(candidate: Candidate): Choice<Candidate> {
  const { name, volumes, risk } = candidate;
  const each = (cell: (row: VolumeRow) => string | undefined, missing: string): string =>
    [...new Set(volumes.map((row) => cell(row) ?? missing))].join(',');
  const [only] = volumes.length === 1 ? volumes : [];
  return {
    value: candidate,
    cells: [
      name,
      only?.claim ?? count(volumes.length, 'claim'),
      only?.size ?? formatBytes(sum(volumes.map(({ size }) => quantity(size)))),
      each((row) => row.class, NONE),
      each((row) => row.policy, '?'),
      RISKS[risk?.severity ?? 'info'],
    ],
    detail: risk && `${risk.object}: ${risk.message}`,
  };
}

export function askDeployment(candidates: Candidate[]): Promise<Candidate | Exit> {
  return pick<Candidate | Exit>('Which Deployment should become a StatefulSet?', {
    header: ['NAME', 'CLAIM', 'SIZE', 'CLASS', 'POLICY', 'RISK'],
    dispensable: ['CLAIM'],
    rows: candidates.map(candidateChoice),
    others: [
      { value: 'namespace', cells: ['Another namespace'], isExit: true },
      { value: 'other-task', cells: ['Something else', OTHER_TASKS], isExit: true },
    ],
  });
}

/** `counts` has the Deployments with claims in each other namespace, if those can be listed. */
export async function askNamespace(
  counts: Map<string, number> | undefined,
  current: string,
): Promise<{ namespace: string } | 'other-task'> {
  const rows = [...(counts ?? [])].map(([namespace, amount]) => ({
    value: { namespace },
    cells: [namespace, String(amount)],
  }));
  const others: Choice<'type' | 'other-task'>[] = [
    { value: 'other-task', cells: [`Something else in ${current}`, OTHER_TASKS], isExit: true },
    { value: 'type', cells: ['Type a namespace'], isExit: true },
  ];
  if (rows.length === 0)
    await tell([
      counts
        ? 'No other namespace has a Deployment with a claim.'
        : 'You may not list Deployments in all namespaces.',
    ]);
  const chosen =
    rows.length > 0
      ? await pick<{ namespace: string } | 'type' | 'other-task'>('Which namespace?', {
          header: ['NAMESPACE', 'DEPLOYMENTS WITH CLAIMS'],
          rows,
          others,
        })
      : await choose('What now?', others);
  if (chosen !== 'type') return chosen;
  const problem = (name: string): string | undefined =>
    isDnsLabel(name) ? undefined : 'A namespace has lower-case letters, digits and inner hyphens.';
  return { namespace: await askText({ message: 'Namespace:', problem }) };
}

import { type Finding, hasErrors } from '../../lib/findings.ts';
import type { Mount, PublicPlan } from '../../engine/plan/plan.ts';
import { findingsView } from './findings-view.ts';
import { foldSteps, numbersOf, stepRows, type StepRow } from './fold-steps.ts';
import type { Screen } from './screen.ts';
import type { StepView } from './step-views.ts';
import { brief, oneLine, table, wrap } from './text.ts';

interface ShownPlan {
  title: string;
  namespace: string;
  mounts: PublicPlan['mounts'];
  findings: Finding[];
  steps: StepView[];
}

interface Detail {
  /** Each step's kubectl equivalent. */
  commands: boolean;
  /** Whole volume names, and the ids of findings. */
  verbose: boolean;
}

function changesOnlyPolicy({ before, after }: ShownPlan['mounts'][number]): boolean {
  const isSame = before.claim === after.claim && before.volume === after.volume && before.size === after.size;
  return isSame && !before.workload && !after.workload;
}

export function mountsView(screen: Screen, mounts: ShownPlan['mounts'], whole: boolean): string[] {
  const name = (volume: string): string => (whole ? volume : brief(volume));
  if (mounts.length === 0) return [];
  if (mounts.every(changesOnlyPolicy)) {
    const rows = mounts.map(({ before, after }) => [
      before.claim ?? '<none>',
      name(before.volume),
      after.size,
      before.policy,
      after.policy,
    ]);
    return table([['CLAIM', 'VOLUME', 'SIZE', 'BEFORE', 'AFTER'], ...rows]).map((line) => `  ${line}`);
  }
  const { arrow } = screen.symbols;
  const side = (label: string, pick: 'before' | 'after'): string[][] =>
    mounts.map((mount, index) => {
      const { workload, claim, volume, size, policy }: Mount = mount[pick];
      const isRepeat = index > 0 && mounts[index - 1]?.[pick].workload === workload;
      const from = [isRepeat ? '' : (workload ?? ''), workload ? arrow : ''];
      return [
        index === 0 ? label : '',
        ...from,
        claim ?? '(no claim)',
        arrow,
        name(volume),
        `(${size}, ${policy})`,
      ];
    });
  const rows = [...side('before', 'before'), ...side('after', 'after')];
  const lines = table(rows, 1).map((line) => `  ${line}`);
  if (lines.every((line) => line.length <= screen.width)) return lines;
  // Wrap here, since the terminal's own wrapping would lose the indentation.
  const indent = ' '.repeat('  before '.length);
  return rows.flatMap(([label = '', ...cells]) => {
    const [first = '', ...rest] = screen.paragraph(cells.filter(Boolean).join(' '), indent, `${indent}  `);
    return [`  ${label}`.padEnd(indent.length) + first.trimStart(), ...rest];
  });
}

/** The bracket before a step of an outage, and the words after the step that starts or ends one. */
function outageMargin(
  { symbols }: Screen,
  step: StepRow,
  starts: boolean,
  ends: boolean,
): { bracket: string; marks: string } {
  const outage = step.phase === undefined ? 'downtime' : "the replica's downtime";
  if (starts && ends) return { bracket: symbols.only, marks: outage };
  if (starts) return { bracket: symbols.first, marks: `${outage} starts` };
  if (ends) return { bracket: symbols.last, marks: `${outage} ends` };
  return { bracket: step.downtime ? symbols.within : ' ', marks: '' };
}

function rowsView(screen: Screen, steps: StepRow[], { commands, verbose }: Detail): string[] {
  const { within, times } = screen.symbols;
  const digits = steps.reduce((most, step) => Math.max(most, numbersOf(step).length), 0);
  return steps.flatMap((step, index) => {
    const isSameOutage = (other?: StepRow): boolean => other?.downtime === true && other.phase === step.phase;
    const starts = step.downtime && !isSameOutage(steps[index - 1]);
    const ends = step.downtime && !isSameOutage(steps[index + 1]);
    const { bracket, marks } = outageMargin(screen, step, starts, ends);
    const rail = step.downtime && (!ends || starts) ? within : ' ';
    const repeat = step.times ? ` ${times}${step.times}` : '';
    const description = oneLine(verbose || commands ? step.description : brief(step.description)) + repeat;
    const number = (step.numbers ? `${numbersOf(step)}.` : '').padStart(digits + 1);
    const railed = screen.style('yellow', rail);
    const gap = ' '.repeat(number.length);
    const room = screen.width - `${bracket} ${number} `.length;
    const lines = wrap(description, room);
    const mark = marks && `  (${marks})`;
    const isMarkApart = mark !== '' && (lines.at(-1) ?? '').length + mark.length > room;
    lines.push(
      isMarkApart
        ? screen.style('yellow', mark.trim())
        : `${lines.pop()}${mark && screen.style('yellow', mark)}`,
    );
    return [
      ...lines.map((line, row) =>
        row === 0 ? `${screen.style('yellow', bracket)} ${number} ${line}` : `${railed} ${gap} ${line}`,
      ),
      ...(commands ? step.kubectl : []).map(
        (command) => `${railed} ${gap}   ${screen.style('dim', screen.command(command))}`,
      ),
    ];
  });
}

/** On a terminal, repeated steps are folded. A pipe or a log gets every step, so that it can be searched. */
function stepsView(screen: Screen, steps: StepView[], detail: Detail): string[] {
  const isWhole = detail.commands || detail.verbose || !screen.stream.isTTY;
  const rows = isWhole ? stepRows(steps) : foldSteps(steps);
  const isRepeated = rows.some(({ times }) => times);
  const key = isRepeated ? `${screen.symbols.times}N: once for each of N volumes or replicas. ` : '';
  const hint = screen.paragraph(`${key}-v lists all ${steps.length} steps.`, '  ');
  return [
    ...rowsView(screen, rows, detail),
    ...(rows.length < steps.length ? hint.map((line) => screen.style('dim', line)) : []),
  ];
}

export function headingView(screen: Screen, what: string, context: string, namespace: string): string[] {
  const title = oneLine(what);
  const where = oneLine(`(context ${context}, namespace ${namespace})`);
  if (title.length + where.length < screen.width) return [`${screen.style('bold', title)} ${where}`];
  return [...screen.paragraph(title).map((line) => screen.style('bold', line)), ...screen.paragraph(where)];
}

/** A step such as "Delete pvc/data" is alarming, so say when the data is not touched. */
function reassurance(screen: Screen, { mounts, steps }: ShownPlan): string[] {
  const deletesClaim = steps.some(({ writes }) =>
    writes.some(({ verb, kind }) => verb === 'delete' && kind === 'PersistentVolumeClaim'),
  );
  const staysPut = mounts.length > 0 && mounts.every(({ before, after }) => before.volume === after.volume);
  const copies = steps.some(({ action }) => action === 'copy-to-claim' || action === 'discard-copy');
  return deletesClaim && staysPut && !copies
    ? ['', ...screen.paragraph('The data stays on its volume: nothing is copied, and no disk is deleted.')]
    : [];
}

/** A plan that is refused shows only why. */
export function planView(screen: Screen, context: string, plan: ShownPlan, detail: Detail): string[] {
  const isRefused = hasErrors(plan.findings);
  const findings =
    isRefused && !detail.verbose
      ? plan.findings.filter(({ severity }) => severity !== 'info')
      : plan.findings;
  return [
    ...headingView(screen, plan.title, context, plan.namespace),
    ...(isRefused ? [] : mountsView(screen, plan.mounts, detail.verbose || detail.commands)),
    '',
    ...findingsView(screen, findings, detail.verbose),
    ...(isRefused || plan.steps.length === 0
      ? []
      : [
          ...(findings.length > 0 ? [''] : []),
          ...stepsView(screen, plan.steps, detail),
          ...reassurance(screen, plan),
        ]),
  ];
}

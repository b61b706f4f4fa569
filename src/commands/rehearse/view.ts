import { findingsView } from '../../cli/views/findings-view.ts';
import { headingView } from '../../cli/views/plan-view.ts';
import type { Screen } from '../../cli/views/screen.ts';
import { brief, count, table } from '../../cli/views/text.ts';
import { nameHolder } from '../../engine/journal/holder.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { formatDuration } from '../../lib/duration.ts';
import { hasErrors } from '../../lib/findings.ts';
import { groupBy } from '../../lib/lists.ts';
import { DEFAULT_COPY_IMAGE } from '../../steps/copying/protocol.ts';
import { holderOf } from './anchor.ts';
import { PODS_AT_ONCE } from './manifests.ts';
import { anchorName, namesOf } from './marks.ts';
import { OTHER_IMAGE } from './move-flags.ts';
import type { RehearsalPlan } from './plan.ts';
import { type Row, type StepName, STEPS } from './rows.ts';

interface Cost {
  disks: { className: string; size: string }[];
  snapshots: number;
  pods: number;
}

/** The most that exists at one time, if every step works. No disk is deleted before `cleanup`. */
export function costOf({ className, toClass, size: first, grownSize, unsupported }: RehearsalPlan): Cost {
  const size = unsupported.resize ? first : grownSize;
  const classes = [className, ...(unsupported.restore ? [] : [className]), toClass, toClass];
  return {
    disks: classes.map((name) => ({ className: name, size })),
    snapshots: unsupported.snapshot ? 0 : 1,
    pods: PODS_AT_ONCE,
  };
}

export function describeSteps(plan: RehearsalPlan): Record<StepName, string> {
  const { id, className, toClass, size, grownSize, snapshotClass } = plan;
  return {
    start: `Start deploy/${namesOf(id).workload} on a new claim of ${size} in class ${className}`,
    rename: 'Give the claim another name',
    migrate: 'Turn the Deployment into a StatefulSet',
    resize: `Grow the disk to ${grownSize}`,
    snapshot: `Stop the application for a snapshot of class ${snapshotClass}`,
    restore: 'Take the application back to that snapshot',
    move: `Copy the data to a new disk of class ${toClass}`,
    rollback: 'Take that move back',
    resume: 'Move again, cut the run off in its downtime, and resume it',
    cleanup: 'Delete the disk that the move has replaced',
  };
}

function costView(screen: Screen, plan: RehearsalPlan): string[] {
  const { disks, snapshots, pods } = costOf(plan);
  const byClass = [...groupBy(disks, ({ className }) => [className])].map(
    ([className, own]) => `${count(own.length, 'disk')} of ${own[0].size} in class ${className}`,
  );
  const image =
    plan.workarounds.image ??
    `${DEFAULT_COPY_IMAGE}, or ${OTHER_IMAGE} if that fails or a copy needs the network`;
  const where =
    plan.namespace === anchorName(plan.id)
      ? 'a new namespace'
      : 'the namespace, and changes nothing that is there';
  return [
    `Cost: ${[...byClass, ...(snapshots > 0 ? [count(snapshots, 'snapshot')] : [])].join(', ')}, and up to ${pods} small pods at a time. A step that is tried again takes one more disk.`,
    `Image: ${image}.`,
    `It works in ${where}. At the end it deletes all that it has made, disks too.`,
  ].flatMap((text) => screen.paragraph(text));
}

export function planView(screen: Screen, context: string, plan: RehearsalPlan): string[] {
  const { className, toClass, namespace, findings, unsupported } = plan;
  const title = `Rehearse on class ${className}${toClass === className ? '' : ` and class ${toClass}`}`;
  const heading = [...headingView(screen, title, context, namespace), ''];
  if (hasErrors(findings)) return [...heading, ...findingsView(screen, findings), ''];
  const descriptions = describeSteps(plan);
  const steps = STEPS.flatMap((step, index) => {
    const label = `${`${index + 1}.`.padStart(4)} ${step.padEnd(10)}`;
    const text = unsupported[step] ? `Left out. ${unsupported[step]}` : descriptions[step];
    return screen.paragraph(text, label, ' '.repeat(label.length));
  });
  const check = 'The application writes numbered records. After each step, its pod checks all of them.';
  return [
    ...heading,
    ...steps,
    '',
    ...screen.paragraph(check),
    ...costView(screen, plan),
    ...findingsView(screen, findings),
    '',
  ];
}

function nameAnchor(anchor: KubeObject): string {
  const holder = holderOf(anchor);
  const { namespace } = anchor.metadata;
  return `${kindName(anchor)}${namespace ? ` in ${namespace}` : ''}${holder ? `, of ${nameHolder(holder)}` : ''}`;
}

export function othersView(screen: Screen, dead: KubeObject[], live: KubeObject[]): string[] {
  const lines = [
    ...dead.map(
      (anchor) =>
        `It first removes all that an earlier rehearsal has left, disks too: ${nameAnchor(anchor)}.`,
    ),
    ...live.map(
      (anchor) =>
        `Another rehearsal is running, or was a minute ago, and is left alone: ${nameAnchor(anchor)}.`,
    ),
  ].flatMap((text) => screen.paragraph(text));
  return lines.length > 0 ? [...lines, ''] : [];
}

function resultText({ result }: Row): string {
  return result === 'failed' ? 'FAILED' : result.replace('-', ' ');
}

function markOf(screen: Screen, { result }: Row): string {
  const { done, failed, todo } = screen.symbols;
  if (result === 'works') return screen.style('green', done);
  return result === 'failed' ? screen.style('red', failed) : todo;
}

/** The line of progress at the end of a step. */
export function rowLine(screen: Screen, row: Row): string {
  return `${markOf(screen, row)} ${row.step}: ${resultText(row)}${row.records ? `, ${count(row.records, 'record')} intact` : ''}`;
}

export function flagsNeeded(rows: Row[]): string[] {
  return [...new Set(rows.flatMap(({ needs = [] }) => needs))];
}

/** `given` are the flags of `move` that the user has passed. */
export function tableView(screen: Screen, rows: Row[], given: string[]): string[] {
  const cells = rows.map((row) => [
    row.step,
    resultText(row),
    row.downtimeMs === undefined ? '-' : formatDuration(row.downtimeMs),
    row.records === undefined ? '-' : String(row.records),
    row.needs?.join(' ') ?? '',
  ]);
  const remarks = rows.flatMap(({ step, message, reason }) => {
    const text = message ?? reason;
    return text ? screen.paragraph(brief(`${step}: ${text}`), '', '  ') : [];
  });
  const flags = flagsNeeded(rows);
  const hasMoved = rows.some(({ step, result }) => step === 'move' && result === 'works');
  const needs =
    flags.length > 0
      ? `A real move here needs ${flags.join(' ')}.`
      : hasMoved && 'A real move here needs no further flag.';
  return [
    ...table([['STEP', 'RESULT', 'DOWNTIME', 'RECORDS', 'NEEDS'], ...cells]),
    '',
    ...remarks,
    ...(given.length > 0 ? screen.paragraph(`The rehearsal ran with ${given.join(' ')}.`) : []),
    ...(needs ? screen.paragraph(needs) : []),
  ];
}

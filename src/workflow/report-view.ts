import { findingsView } from '../cli/views/findings-view.ts';
import { mountsView } from '../cli/views/plan-view.ts';
import type { Screen } from '../cli/views/screen.ts';
import { count, oneLine, table } from '../cli/views/text.ts';
import { formatBytes } from '../kube/objects/quantity.ts';
import { formatDuration } from '../lib/duration.ts';
import type { Finding } from '../lib/findings.ts';
import { sameJson } from '../lib/json.ts';
import { distinctBy } from '../lib/lists.ts';
import type { Verification, ObservedWorkload } from '../steps/step.ts';
import type { LiveState } from './live-state.ts';
import type { Report } from './report.ts';

export function describeState({ application, workloads, volumes, paused = [] }: LiveState): string[] {
  const counts = workloads.map(
    ({ workload, ready, replicas, parked }) =>
      `${workload} ${parked ? 'is parked' : `has ${ready}/${replicas} Ready`}`,
  );
  const headline = `The application is ${application.toUpperCase()}${counts.length > 0 ? `: ${counts.join(', ')}` : ''}.`;
  return [
    ...(application === 'none' ? [] : [headline]),
    ...workloads
      .filter(({ absent }) => absent)
      .map(
        ({ workload }) =>
          `${workload} has been deleted for the swap, so its pods are not replaced until you resume or roll back.`,
      ),
    ...volumes.map(({ volume, phase, policy, claim }) => {
      const binding = !claim ? phase : `${phase}, ${phase === 'Bound' ? 'to' : 'reserved for'} ${claim}`;
      return `${volume} is ${binding}${policy ? `, with policy ${policy}` : ''}.`;
    }),
    ...paused.map(
      (object) => `${object} is still ${object.startsWith('cronjob/') ? 'suspended' : 'paused'}.`,
    ),
  ];
}

function volumeTable({ symbols }: Screen, mount: Report['volumes'][number], isRollback: boolean): string[] {
  const { before, after } = mount;
  const change = `${before.claim ?? '(none)'} ${symbols.arrow} ${after.claim ?? '(none)'}`;
  const rows = [
    ['  volume', `${after.volume} (${after.size}, ${after.policy})`],
    ['  claim', before.claim === after.claim ? `${after.claim}, kept` : change],
  ];
  // A rollback must not call a claim "kept" that it had no need to look at, and that may be gone by now.
  return table(isRollback && sameJson(before, after) ? rows.slice(0, 1) : rows, 2);
}

const WHY_ALL = {
  asked: 'as --verify full asks',
  'file-system': 'since a volume is not ext4, XFS or Btrfs',
  listing: 'since the list of changed files was incomplete',
};

function amountOf(files: number, bytes: number | undefined): string {
  return `${bytes === undefined ? '' : `${formatBytes(bytes)} in `}${count(files, 'file')}`;
}

function describeVerification({
  claim,
  method,
  compared,
  files,
  comparedBytes,
  bytes,
  to,
}: Verification): string {
  const amount = amountOf(files, bytes);
  if (method === 'live')
    return `  ${claim}: ${amount} copied to ${to} while in use. ${compared} of them matched their checksums afterwards.`;
  if (to) return `  ${claim}: ${amount} copied to ${to}, and verified by checksum.`;
  const when =
    method === 'changed'
      ? `${compared === 0 ? 'none' : amountOf(compared, comparedBytes)} read in the downtime`
      : `all read in the downtime, ${WHY_ALL[method]}`;
  return `  ${claim}: ${amount} verified by checksum; ${when}.`;
}

/** The warnings whose advice comes too late once the operation has run. */
const ADVISED_BEFOREHAND = new Set([
  'admission-untested',
  'all-replicas-stop',
  'decimal-size',
  'disk-stays',
  'does-not-fit',
  'fs-group-slow',
  'may-be-torn',
  'no-first-pass',
  'node-not-ready',
  'older-data',
  'other-namespace',
  'other-replicas',
  'pods-deleted',
  'rollout-paused',
  'rollout-unfinished',
  'scratch-volumes',
  'snapshot-not-quicker',
  'snapshot-not-ready',
  'unmount-unseen',
  'sub-path',
  'users-elsewhere',
]);

function describeReplicas({ replicas, ready, serving }: ObservedWorkload): string {
  if (ready) return `has ${replicas}/${replicas} Ready`;
  if (replicas === 0) return 'has no replicas';
  if (serving) return `has at least ${serving}/${replicas} Ready, as many as before`;
  return `has ${count(replicas, 'replica')}; it was not Ready before, so the run did not wait for it`;
}

export const WARNINGS_HEADING = 'It ran with these warnings:';

/** The warnings to repeat after an operation has ended, because the progress lines have pushed them off the screen. */
export function warningsOfRun({ status, error, findings, notices = [] }: Report): Finding[] {
  if (error || !['completed', 'parked', 'rolled-back'].includes(status)) return [];
  const warnings = [...findings, ...notices]
    .filter(({ severity }) => severity === 'warning')
    .map((warning) => (ADVISED_BEFOREHAND.has(warning.id) ? { ...warning, fix: [] } : warning));
  return distinctBy(warnings, ({ object, message }) => `${object} ${message}`);
}

export function summaryView(screen: Screen, report: Report): string[] {
  const { title, status, downtimeMs, volumes, outcome, state, next } = report;
  if (status === 'unchanged')
    return ['Nothing to do.', ...mountsView(screen, volumes, true), ...screen.advice(next)];
  if (status === 'abandoned')
    return [
      screen.style('bold', `Abandoned: ${oneLine(title)}.`),
      ...screen.advice([...(state ? describeState(state) : []), ...next]),
    ];
  if (report.error && status !== 'rolled-back') return [];
  const isRolling = report.steps.some(({ phase }) => phase !== undefined);
  const downtime =
    downtimeMs === undefined
      ? ''
      : ` ${isRolling ? 'Longest downtime of a replica' : 'Downtime'}: ${formatDuration(downtimeMs)}.`;
  const heading = `${status === 'rolled-back' ? 'Rolled back' : 'Done'}: ${oneLine(title)}.${downtime}`;
  // A full volume name is too long for the diagram, so the volumes are listed in a table.
  const isByVolume =
    volumes.every(({ before, after }) => before.volume === after.volume) &&
    volumes.some(({ before, after }) => before.workload ?? after.workload ?? before.claim !== after.claim);
  // Whole names take four rows for each volume that was replaced, and would push the heading off the screen.
  const isCrowded =
    screen.stream.isTTY && volumes.filter(({ before, after }) => before.volume !== after.volume).length > 1;
  const disks = isByVolume
    ? volumes.flatMap((mount) => volumeTable(screen, mount, status === 'rolled-back'))
    : mountsView(screen, volumes, !isCrowded);
  const running = (outcome?.workloads ?? []).map((one) => `  ${one.workload} ${describeReplicas(one)}.`);
  const warnings = findingsView(screen, warningsOfRun(report));
  return [
    screen.style('bold', heading),
    ...disks,
    ...screen.advice([...running, ...(report.verified ?? []).map(describeVerification)]),
    ...(warnings.length > 0 ? [WARNINGS_HEADING, ...warnings] : []),
    ...screen.advice(next),
  ];
}

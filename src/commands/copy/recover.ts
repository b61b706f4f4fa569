// A source may change between an interruption and its resume. A copy that has no name yet is brought up to date, unless
// that would take another outage or another snapshot. Then the resume says how old it is.
import { existsSync } from 'node:fs';
import { isRestart } from '../../engine/plan/intent.ts';
import { journalCommand } from '../../engine/plan/advice.ts';
import { startingSteps } from '../../engine/plan/outcome.ts';
import { isBefore, type PlannedStep } from '../../engine/plan/plan.ts';
import { named } from '../../kube/objects/cluster-state.ts';
import { kindName, targetOf } from '../../kube/objects/kinds.ts';
import { error, type Finding, warning } from '../../lib/findings.ts';
import {
  findLive,
  type RecoveryContext,
  type RevisedPlan,
  type WorkloadRecovery,
} from '../../recovery/context.ts';
import { removalOfCopyPods } from '../../recovery/copy-pods.ts';
import { recoverOutage } from '../../recovery/outage.ts';
import type { Source } from '../../steps/copy-to/source.ts';
import { splitJournal } from '../../storage/stamp.ts';
import { copyRequest, type CopyRequest } from './request.ts';

/** The source as it is now, unless its claim has gone or has another volume. */
function sourceToday({ state }: RecoveryContext, source: Source): Source | undefined {
  const live = findLive(state, source.claim);
  return live && live.spec.volumeName === source.disk?.volume
    ? { ...source, claim: targetOf(live) }
    : undefined;
}

function olderCopy({ startedAt }: RecoveryContext, label: string): Finding {
  const message = `The copy was begun at ${startedAt}, and holds the data as an earlier run found it. It lacks whatever has been written since.`;
  return warning('older-copy', label, message);
}

/** Without its source, a whole copy may be all that is left, and must still get its name. */
function withoutSource(context: RecoveryContext, { label }: Source): Finding {
  if (context.verified.includes(label)) return olderCopy(context, label);
  const message = 'It has been deleted in the middle of a pass, so its copy has files of different moments.';
  return error(
    'source-gone',
    label,
    message,
    'If its volume is retained, roll back, and copy that as pv/NAME.',
  );
}

/** Makes the last passes again, before the source's volumes get their reclaim policies back. */
function repeatLastPasses(context: RecoveryContext, revised: RevisedPlan, stored: PlannedStep[]): void {
  const passes = stored.flatMap((step): PlannedStep[] => {
    if (step.action === 'copy-in') return [step];
    if (!('source' in step) || step.pass !== 'final') return [];
    const source = sourceToday(context, step.source);
    if (!source) revised.findings.push(withoutSource(context, step.source));
    return source ? [{ ...step, source }] : [];
  });
  const disks = passes.flatMap((step) => ('source' in step && step.source.disk) || []);
  const again = [
    ...stored.filter(({ action }) => action === 'leave-stopped'),
    ...removalOfCopyPods(context, revised),
    ...stored.flatMap((step) =>
      step.action === 'await-release' && disks.length > 0 ? { ...step, disks } : [],
    ),
    ...stored.filter(({ action }) => action === 'confirm-claims'),
    ...passes,
    ...stored.filter(({ action }) => action === 'confirm-idle'),
  ];
  revised.steps.unshift(...again.map((step) => ({ ...step, stage: 'cleanup' as const })));
}

function hasSnapshot({ state }: RecoveryContext, stored: PlannedStep[]): boolean {
  return stored.some(
    (step) => step.action === 'try-snapshot' && named(state, 'VolumeSnapshot', step.to.name),
  );
}

function followSource(
  context: RecoveryContext,
  revised: RevisedPlan,
  stored: PlannedStep[],
  request: CopyRequest,
): void {
  const { reached, stamp } = context;
  const { from, to, target, fromSnapshot, live } = request;
  const isStream = (from ?? to)?.kind === 'stream';
  const hasCopied = !isBefore(reached, 'start');
  if (fromSnapshot && !hasCopied && isStream && hasSnapshot(context, stored)) {
    const message = "A stream cannot be resumed. It would get the data of an earlier run's snapshot.";
    const fix = [
      'Roll back, and run the pipe again:',
      journalCommand('rollback', splitJournal(stamp.journal)),
    ];
    revised.findings.push(error('older-copy', kindName(target), message, fix));
  }
  // Nothing writes to a Released volume.
  if (isStream || target.kind === 'PersistentVolume' || !(hasCopied || hasSnapshot(context, stored))) return;
  const restarts = stored.some(isRestart) || startingSteps(stored).length > 0;
  const isFileGone = from && context.verified.includes(from.path) && !existsSync(from.path);
  if (fromSnapshot || live || restarts || isFileGone)
    revised.findings.push(olderCopy(context, kindName(target)));
  else repeatLastPasses(context, revised, stored);
}

/** Stops the application again only while the final pass is still to come. */
export const recoverCopy: WorkloadRecovery = async (context, revised, inputs) => {
  const { intent, state, rollingBack, reached } = context;
  const request = copyRequest.parse(context.plan.request);
  revised.leavesStopped = request.leaveStopped && !rollingBack;
  const swaps = await recoverOutage(context, revised, inputs);
  if (!rollingBack) followSource(context, revised, inputs.steps, request);
  // A volume that has gone needs no policy, and must not keep the copy from its name.
  if (reached === 'cleanup')
    revised.steps = revised.steps.filter(
      (step) => step.action !== 'set-policy' || named(state, 'PersistentVolume', step.volume),
    );
  // A pod on a destination that hangs may never go, and must not keep the application down. An outage has its own wait.
  const wait = !intent.storage.movesData;
  revised.steps.unshift(...removalOfCopyPods(context, revised).map((step) => ({ ...step, wait })));
  return swaps;
};

import { constants } from 'node:fs';
import { access, lstat, readdir, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { journalCommand } from '../../engine/plan/advice.ts';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import { isSameRequest } from '../../engine/plan/request.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { systemReason } from '../../lib/errors.ts';
import { error, type Finding, warning } from '../../lib/findings.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { definitionOf } from '../../steps/index.ts';
import type { LocalEnds } from '../../steps/step.ts';
import { amended } from './reach.ts';
import { type Local, type CopyRequest, copyCommand, copyRequest } from './request.ts';

/** The copy is written beside its path and then renamed, which needs the parent folder. */
async function whyUnfit({ kind, path }: Local): Promise<string | undefined> {
  const parent = dirname(path);
  try {
    await access(parent, constants.W_OK | constants.X_OK);
    const found = await lstat(path).catch((cause: NodeJS.ErrnoException) =>
      cause.code === 'ENOENT' ? undefined : Promise.reject(cause),
    );
    if (!found) return undefined;
    if (kind === 'archive' || !found.isDirectory()) return 'It exists already.';
    if ((await readdir(path)).length > 0) return 'It holds files already.';
    const isFixed = path === process.cwd() || found.dev !== (await stat(parent)).dev;
    return isFixed
      ? 'It is the current folder or a mount point, which the finished copy cannot replace.'
      : undefined;
  } catch (cause) {
    return `It cannot be written in ${parent}: ${systemReason(cause)}.`;
  }
}

function endsOf({ from, to }: CopyRequest): LocalEnds {
  return {
    from:
      from &&
      (from.kind === 'stream' ? { kind: from.kind, stream: process.stdin } : { ...from, kind: from.kind }),
    to: to && (to.kind === 'stream' ? { kind: to.kind, stream: process.stdout } : { ...to, kind: to.kind }),
  };
}

/** A rollback or an abandon goes on without the path. */
function withoutPath(
  operation: PreparedOperation,
  request: CopyRequest,
  { kind, path }: Local,
  steps: PlannedStep[],
): PreparedOperation {
  const { direction, plan, journal } = operation.runPlan;
  if (direction !== 'forward') {
    const message = `What was written so far stays beside it, in ${path}.partial-*, on the machine that wrote it.`;
    return amended(operation, [warning('path-not-named', path, message, 'Delete that yourself.')], {
      leftOut: steps,
    });
  }
  const fix =
    kind === 'stream'
      ? ['Roll back, and run the pipe again:', journalCommand('rollback', journal)]
      : [
          'Resume on a terminal, without --yes. Or, if you meant this path, run the same copy command again:',
          copyCommand(request, plan.namespace),
        ];
  const message =
    kind === 'stream'
      ? 'A stream cannot be resumed.'
      : 'Others can edit a journal, so a path in it is used only if you confirm it.';
  return amended(operation, [
    error('path-not-named', kind === 'stream' ? kindName(plan.subject) : path, message, fix),
  ]);
}

/** A pipe that is run again would end well with nothing in it, and its shell may have emptied the earlier archive. */
function afterStream({ runPlan }: PreparedOperation, { to }: CopyRequest, isTyped: boolean): Finding[] {
  const subject = kindName(runPlan.plan.subject);
  if (isTyped) {
    const message = `An earlier copy has streamed its data, and is not finished.${to ? ' This run has written no archive.' : ''}`;
    const fix = [
      to ? 'Finish that, and then run the pipe again:' : 'Finish that first:',
      journalCommand('resume', runPlan.journal),
    ];
    return [error('operation-unfinished', subject, message, fix)];
  }
  const message =
    'This run writes no archive. An earlier run has streamed it: if that output has been lost or overwritten, run the pipe again afterwards.';
  return to ? [warning('older-copy', subject, message)] : [];
}

/** Gives the run its local path or stream, if the user has typed that just now, or will be asked about it. */
export async function reachLocal(
  { terminal }: Session,
  operation: PreparedOperation,
  options: WriteOptions,
): Promise<PreparedOperation> {
  const { plan, pending, fresh, direction } = operation.runPlan;
  const request = copyRequest.parse(plan.request);
  const local = request.from ?? request.to;
  const steps = pending.filter((step) => definitionOf(step).isLocal);
  if (!local) return operation;
  const isTyped = options.typed !== undefined && isSameRequest(request, options.typed);
  if (steps.length === 0) {
    const hasStreamed = !fresh && direction === 'forward' && local.kind === 'stream';
    return amended(operation, hasStreamed ? afterStream(operation, request, isTyped) : []);
  }
  const willAsk =
    !options.typed &&
    local.kind !== 'stream' &&
    (options.dryRun !== undefined || (terminal.canAsk && !options.yes));
  if (!isTyped && !willAsk) return withoutPath(operation, request, local, steps);
  const why = fresh && request.to && local.kind !== 'stream' ? await whyUnfit(local) : undefined;
  const findings = why
    ? [error('destination-in-use', local.path, why, 'Name a path that does not exist yet.')]
    : [];
  const doing = request.from ? 'reads' : 'writes';
  const question = isTyped
    ? operation.question
    : `This ${doing} ${JSON.stringify(local.path)} on this machine. Go ahead?`;
  return {
    ...amended(operation, findings, {
      local: endsOf(request.from ? { ...request, to: undefined } : request),
    }),
    question,
  };
}

// Runs the real operations for a rehearsal: the planners, checks and engine of the commands themselves.
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { parseJournal } from '../../engine/journal/read.ts';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import type { Request } from '../../engine/plan/request.ts';
import type { RunOptions } from '../../engine/runner.ts';
import { ref } from '../../kube/objects/kinds.ts';
import { Failure, Interrupted } from '../../lib/errors.ts';
import { errorsAmong } from '../../lib/findings.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { prepareRecovery } from '../../recovery/prepare.ts';
import { execute } from '../../workflow/execute.ts';
import { type OperationDefinition, operationOf } from '../../workflow/operation.ts';
import { prepareOperations } from '../../workflow/prepare.ts';
import { type Report, reportOfPlan } from '../../workflow/report.ts';

export interface Attempt extends Report {
  /** The action of the step at which the run ended early. */
  failedAction?: string;
}

/** The run is interrupted as soon as a step that passes this test has ended. */
type CutOff = (step: PlannedStep) => boolean;

export class Operations {
  private readonly options: WriteOptions;

  constructor(
    private readonly session: Session,
    { timeoutMs, labels }: WriteOptions,
    private readonly signal: AbortSignal,
  ) {
    // The user has confirmed the whole rehearsal, and a run that fails must leave the application up for a retry.
    this.options = {
      timeoutMs,
      labels,
      confirmedStopped: [],
      yes: true,
      isPartOfMore: true,
      rollbackOnFailure: true,
    };
  }

  async begin<R extends Request>(
    definition: OperationDefinition<R>,
    request: NoInfer<R>,
    cutOff?: CutOff,
  ): Promise<Attempt> {
    const { session, options } = this;
    const [operation] = await prepareOperations(
      session,
      definition,
      session.cluster.namespace,
      [request],
      options,
    );
    return this.run(operation!, cutOff);
  }

  /** Resumes or rolls back, from the journal alone. The records that a rollback drops are meant to go. */
  async recover(
    { journal: name = '', namespace }: Report,
    direction: 'forward' | 'rollback',
  ): Promise<Attempt> {
    const configMap = await this.session.cluster.get(ref('ConfigMap', name, namespace));
    if (!configMap) throw new Failure(`The journal configmap/${name} has been deleted.`);
    const journal = parseJournal(configMap);
    const options = { ...this.options, discardWrites: direction === 'rollback' || undefined };
    return this.run(await prepareRecovery(this.session, operationOf(journal), journal, direction, options));
  }

  private async run(operation: PreparedOperation, cutOff?: CutOff): Promise<Attempt> {
    const { run, runPlan, findings } = operation;
    const { err } = this.session.terminal;
    const planned = reportOfPlan(operation);
    const errors = errorsAmong(findings);
    err.print(findingsView(err, errors));
    this.signal.throwIfAborted();
    if (!run || planned.status !== 'planned') return planned;
    const cut = new AbortController();
    const running = new Set<PlannedStep>();
    const watched = (options: RunOptions) =>
      run({
        ...options,
        signal: AbortSignal.any([options.signal, this.signal, cut.signal]),
        onEvent: (event) => {
          options.onEvent(event);
          if (event.type !== 'began' && event.type !== 'ended') return;
          const step = typeof event.step === 'number' ? runPlan.steps[event.step] : undefined;
          if (!step) return;
          if (event.type === 'began') return void running.add(step);
          running.delete(step);
          if (cutOff?.(step)) cut.abort(new Interrupted('Cut off on purpose, as by Ctrl-C.'));
        },
      });
    const [report = planned] = await execute(this.session, [{ ...operation, run: watched }], this.options);
    this.signal.throwIfAborted();
    return { ...report, failedAction: [...running][0]?.action };
  }
}

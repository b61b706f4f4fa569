// Takes the application through the steps, and gives each its row.
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { Failure } from '../../lib/errors.ts';
import type { Anchor } from './anchor.ts';
import { Application, Fault, UnusableImage } from './application.ts';
import { namesOf } from './marks.ts';
import { flagsOf, OTHER_IMAGE, SOME_IMAGE } from './move-flags.ts';
import { Operations } from './operations.ts';
import { designOf, type RehearsalPlan } from './plan.ts';
import { Removal } from './removal.ts';
import { type Outcome, type Row, type StepName, STEPS } from './rows.ts';
import { type Context, LATER_STEPS } from './steps.ts';
import { rowLine } from './view.ts';

const TAIL_UNKNOWN =
  "The end of a pod's log could not be read, so the loss of its last records would not show.";

export class Run {
  readonly rows: Row[] = [];
  private readonly context: Context;
  private readonly cluster: Cluster;
  private readonly seenEvents = new Set<string | undefined>();
  /** After a failure, the application is in no known state. */
  private isSpoilt = false;

  constructor(
    private readonly session: Session,
    private readonly anchor: Anchor,
    private readonly plan: RehearsalPlan,
    options: WriteOptions,
    private readonly signal: AbortSignal,
  ) {
    const cluster = session.cluster.in(plan.namespace).with({ signal });
    this.cluster = cluster;
    const limits = { timeoutMs: options.timeoutMs, signal };
    this.context = {
      anchor,
      cluster,
      plan,
      limits,
      // An operation that is interrupted must still be able to write its journal.
      operations: new Operations(
        { ...session, cluster: session.cluster.in(plan.namespace) },
        options,
        signal,
      ),
      application: new Application(cluster, anchor, designOf(plan, plan.workarounds), limits),
      say: (text) => session.terminal.say(text),
      workarounds: { ...plan.workarounds },
    };
  }

  /** Throws the signal's reason once that is aborted. The steps so far keep their rows. */
  async all(): Promise<void> {
    try {
      for (const step of STEPS) {
        const row = { step, ...(this.whyNot(step) ?? (await this.attempt(step))) };
        this.rows.push(row);
        this.session.terminal.err.print([rowLine(this.session.terminal.err, row)]);
      }
    } finally {
      this.context.application.close();
    }
  }

  private whyNot(step: StepName): Outcome | undefined {
    const unsupported = this.plan.unsupported[step];
    if (unsupported) return { result: 'unsupported', reason: unsupported };
    const needed = step === 'start' ? [] : ['start', LATER_STEPS[step].after];
    const lacking = this.rows.find((row) => needed.includes(row.step) && row.result !== 'works');
    return lacking && { result: 'not-tried', reason: `It needs ${lacking.step}.` };
  }

  private async attempt(step: StepName): Promise<Outcome> {
    const { err } = this.session.terminal;
    err.print(['', err.style('bold', `[${STEPS.indexOf(step) + 1}/${STEPS.length}] ${step}`)]);
    const outcome = await this.checked(step).catch((error: unknown) => this.failed(error));
    const events = await this.newWarnings();
    if (outcome.result !== 'failed') return outcome;
    this.isSpoilt = true;
    return { ...outcome, events };
  }

  private async checked(step: StepName): Promise<Outcome> {
    if (this.isSpoilt) {
      this.context.say('After that failure, the application starts afresh on a new disk.');
      await this.startAgain();
      await this.context.application.check();
    }
    const outcome = step === 'start' ? await this.start() : await LATER_STEPS[step].run(this.context);
    if (outcome.result !== 'works') return outcome;
    try {
      const { records, isTailKnown } = await this.context.application.check();
      return { ...outcome, records, reason: isTailKnown ? undefined : TAIL_UNKNOWN };
    } catch (error) {
      return { ...outcome, ...this.failed(error) };
    }
  }

  private failed(error: unknown): Outcome {
    this.signal.throwIfAborted();
    if (!(error instanceof Failure)) throw error;
    this.session.terminal.failure(error);
    const needs = error instanceof UnusableImage ? [SOME_IMAGE] : [];
    // Only a fault's message is known to hold no secret, so only that may be the reason.
    if (error instanceof Fault) return { result: 'failed', needs, reason: error.message };
    return { result: 'failed', needs, message: error.message };
  }

  private async start(): Promise<Outcome> {
    const { context } = this;
    try {
      await context.application.start();
      return { result: 'works' };
    } catch (error) {
      if (!(error instanceof UnusableImage) || context.workarounds.image) throw error;
      context.say(`${error.message} Trying ${OTHER_IMAGE}.`);
      context.workarounds.image = OTHER_IMAGE;
      await this.startAgain();
      return { result: 'works', needs: flagsOf({ image: OTHER_IMAGE }) };
    }
  }

  private async startAgain(): Promise<void> {
    const { cluster, anchor, plan, context } = this;
    context.application.close();
    await new Removal(cluster, anchor, context.limits).empty();
    context.application = new Application(
      cluster,
      anchor,
      designOf(plan, context.workarounds),
      context.limits,
    );
    await context.application.start();
    this.isSpoilt = false;
  }

  /** The reasons of the warning events since the last call. Their messages may hold anything. */
  private async newWarnings(): Promise<string[]> {
    const { id, namespace } = this.plan;
    const listing = this.cluster.list('Event', { namespace, fieldSelector: 'type=Warning' });
    const events = ((await ignoreStatus([403], listing)) ?? []).filter(
      ({ metadata, involvedObject }) =>
        involvedObject.name?.includes(namesOf(id).workload) && !this.seenEvents.has(metadata.uid),
    );
    for (const { metadata } of events) this.seenEvents.add(metadata.uid);
    return [...new Set(events.flatMap(({ reason = '' }) => (/^[A-Za-z]{1,64}$/.test(reason) ? reason : [])))];
  }
}

// Plans a rehearsal, asks, runs it, removes it and reports.
import { setMaxListeners } from 'node:events';
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import type { Screen } from '../../cli/views/screen.ts';
import { count } from '../../cli/views/text.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { EXIT, Failure, Interrupted, UsageError, Declined } from '../../lib/errors.ts';
import { errorsAmong } from '../../lib/findings.ts';
import { textAt } from '../../lib/json.ts';
import { shell } from '../../lib/shell.ts';
import { interruptibly } from '../../workflow/interruption.ts';
import { confirm } from '../../workflow/operate.ts';
import { Anchor, anchorManifest, findAnchors, seemsDead } from './anchor.ts';
import { planDocument, stepsDocument } from './document.ts';
import { flagsOf } from './move-flags.ts';
import { planRehearsal, type RehearsalPlan, type RehearsalRequest } from './plan.ts';
import { Removal } from './removal.ts';
import type { Row } from './rows.ts';
import { Run } from './run.ts';
import { othersView, planView, tableView } from './view.ts';

export class Rehearsal {
  private plan?: RehearsalPlan;
  private rows?: Row[];
  private readonly versions: Record<string, string | undefined>;
  /** The objects that could not be removed, of this rehearsal or an earlier one. */
  private readonly left: string[] = [];
  private hasRemoved = false;

  constructor(
    private readonly session: Session,
    private readonly options: WriteOptions,
    version: string,
  ) {
    this.versions = {
      plugin: version,
      node: process.version,
      platform: `${process.platform}-${process.arch}`,
    };
  }

  /** With no request, it only removes what earlier rehearsals have left. Resolves to the exit status. */
  async run(request: RehearsalRequest | undefined): Promise<number> {
    try {
      return await this.planAndRun(request);
    } catch (error) {
      // The usual document of a failure has its message, which may name the server. Only the first one is printed.
      if (error instanceof Failure)
        await this.report(error instanceof Interrupted ? 'interrupted' : 'failed', error);
      throw error;
    }
  }

  private async planAndRun(request: RehearsalRequest | undefined): Promise<number> {
    const { cluster, terminal } = this.session;
    const { dryRun } = this.options;
    const server = await ignoreStatus([403, 404], cluster.send({ method: 'GET', path: '/version' }));
    this.versions.kubernetes = textAt(server, ['gitVersion']);
    const plan = request && (await planRehearsal(cluster, request, dryRun !== 'client'));
    this.plan = plan;
    const anchors = await findAnchors(cluster);
    const dead = anchors.filter(seemsDead);
    const live = anchors.filter((one) => !dead.includes(one));
    const screen = dryRun && !terminal.wantsDocument ? terminal.out : terminal.err;
    screen.print([
      ...(plan ? planView(screen, cluster.context, plan) : []),
      ...othersView(screen, dead, live),
    ]);
    const errors = errorsAmong(plan?.findings ?? []);
    if (errors.length > 0)
      return this.end('refused', `Refused because of ${count(errors.length, 'error')}. Nothing was changed.`);
    if (!plan && dead.length === 0) return this.end('unchanged', 'No rehearsal has left anything.');
    if (dryRun) return this.end('planned', `Dry run (${dryRun}): nothing was changed.`);
    await confirm(this.session, 'Go ahead?', this.options);
    await interruptibly(async (signal) => {
      await this.removeEarlier(dead, signal);
      if (plan) await this.rehearse(plan, signal);
      signal.throwIfAborted();
    });
    const hasFailed = this.left.length > 0 || this.rows?.some(({ result }) => result === 'failed');
    await this.report(hasFailed ? 'failed' : 'completed');
    return hasFailed ? EXIT.failed : EXIT.done;
  }

  private async end(status: 'refused' | 'unchanged' | 'planned', text: string): Promise<number> {
    await this.report(status);
    this.session.terminal.say(text);
    return status === 'refused' ? EXIT.refused : EXIT.done;
  }

  private async removeEarlier(dead: KubeObject[], signal: AbortSignal): Promise<void> {
    const { cluster, terminal } = this.session;
    for (const object of dead) {
      signal.throwIfAborted();
      try {
        const anchor = await Anchor.takeOver(cluster, object);
        if (anchor) await this.remove(anchor);
        else terminal.say(`${kindName(object)} is left alone, since another run is at work on it.`);
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        terminal.failure(error);
        this.left.push(kindName(object));
      }
    }
  }

  private async rehearse(plan: RehearsalPlan, interrupted: AbortSignal): Promise<void> {
    const { session, options } = this;
    interrupted.throwIfAborted();
    const anchor = await Anchor.create(session.cluster, anchorManifest(plan, plan.labels));
    try {
      const signal = AbortSignal.any([interrupted, anchor.lost.signal]);
      setMaxListeners(0, signal);
      const run = new Run(session, anchor, plan, { ...options, labels: plan.labels }, signal);
      this.rows = run.rows;
      await run.all();
    } finally {
      await this.remove(anchor);
    }
  }

  /** Ctrl-C does not end this. A second one ends the process, and the next run goes on. */
  private async remove(anchor: Anchor): Promise<void> {
    const { cluster, terminal } = this.session;
    const { timeoutMs } = this.options;
    const { id, namespace } = anchor.scope;
    terminal.err.print(['']);
    terminal.say(`Removing all that rehearsal ${id} has made, in namespace ${namespace}...`);
    const remainder = await new Removal(cluster.with({ retryForMs: timeoutMs }), anchor, { timeoutMs }).all();
    this.hasRemoved = true;
    this.reportFolders(anchor);
    if (!remainder) return;
    this.left.push(...remainder.objects);
    const again = shell`kubectl storage rehearse --remove-only ${anchor.object.kind === 'Namespace' ? [] : ['-n', namespace]}`;
    terminal.failure({
      message: remainder.message,
      next: [...remainder.next, 'To remove the rest afterwards:', again],
    });
  }

  private reportFolders({ keptFolders }: Anchor): void {
    if (keptFolders.size === 0) return;
    this.left.push(...[...keptFolders].map((name) => `the folder of pv/${name}`));
    this.session.terminal.failure({
      message: `The provisioner has kept ${count(keptFolders.size, 'folder')}, as its class tells it to.`,
      next: [
        "Delete them on the file server. Each has its volume's name in its own, perhaps after archived-.",
      ],
    });
  }

  private summaryView(screen: Screen): string[] {
    const { rows = [], left, hasRemoved } = this;
    const removal =
      left.length > 0
        ? `NOT REMOVED: ${left.join(', ')}.`
        : hasRemoved && 'All that was made has been removed.';
    return [
      ...(rows.length > 0 ? ['', ...tableView(screen, rows, flagsOf(this.plan?.workarounds ?? {}))] : []),
      ...(removal ? screen.paragraph(removal) : []),
    ];
  }

  private report(status: string, failure?: Failure): Promise<void> {
    const { plan, rows, versions, left } = this;
    const isOurs = [Interrupted, UsageError, Declined].some((kind) => failure instanceof kind);
    const error = failure && { message: isOurs ? failure.message : 'The message is on stderr.', next: [] };
    const document = {
      status,
      versions,
      ...(plan && { ...planDocument(plan), ...stepsDocument(plan, rows) }),
      left,
      error,
    };
    const { terminal } = this.session;
    // The table has the messages that the document leaves out.
    if (terminal.wantsDocument) terminal.err.print(this.summaryView(terminal.err));
    return terminal.result(document, (screen) => this.summaryView(screen));
  }
}

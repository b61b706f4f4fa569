import ora from 'ora';
import type { Ora } from 'ora';
import type { RunEvent, StepKey } from '../../engine/run-plan.ts';
import { formatDuration } from '../../lib/duration.ts';
import type { Finding } from '../../lib/findings.ts';
import { findingsView } from './findings-view.ts';
import type { Screen } from './screen.ts';
import type { StepView } from './step-views.ts';
import { brief, oneLine } from './text.ts';

const REDRAW_MS = 100;
/** A wait shorter than this is not logged, and a step shorter than this shows no elapsed time. */
const QUIET_MS = 300;
/** How often a brief log says what a slow step is doing, so that a long copy does not look like a hang. */
const SLOW_MS = 30_000;

interface Active {
  label: string;
  beganAt: number;
  doing?: string;
  /** The last `doing` that was printed as a plain line. */
  printed?: string;
  pending?: NodeJS.Timeout;
}

export function noticeOf({ text, fix = [] }: Extract<RunEvent, { type: 'notice' }>): Finding {
  return { id: '', severity: 'warning', object: '', message: text, fix };
}

/** Running steps under a spinner on a terminal, and plain lines elsewhere. */
export class Progress {
  private readonly active = new Map<string, Active>();
  private readonly spinner: Ora | undefined;
  private readonly ticker: NodeJS.Timeout | undefined;
  /** Set while a question is open: the output to print once it is answered. */
  private backlog: (() => void)[] | undefined;

  /** Whether the log has only the start, the downtime, the slow steps and the end of each operation. */
  private readonly isBrief: boolean;

  /** With `many` operations, a terminal keeps one live line for each, and a log is brief unless it is `verbose`. */
  constructor(
    private readonly screen: Screen,
    private readonly many: boolean,
    private readonly verbose = false,
  ) {
    this.isBrief = many && !verbose && !screen.live;
    if (!screen.live) return;
    // Discarding stdin would put the terminal in raw mode, where Ctrl-C sends no signal.
    this.spinner = ora({
      stream: screen.stream,
      discardStdin: false,
      isEnabled: true,
      color: screen.style('cyan', ' ') === ' ' ? false : 'cyan',
    });
    this.ticker = setInterval(() => this.redraw(), REDRAW_MS).unref();
  }

  /** The listener for one operation's run. */
  follow(
    operation: string,
    subject: string,
    steps: (Pick<StepView, 'key' | 'description'> & Partial<StepView>)[],
  ): (event: RunEvent) => void {
    const prefix = this.many ? `${subject}: ` : '';
    const labelOf = (key: StepKey): string | undefined => {
      const index = steps.findIndex((step) => step.key === key);
      return index < 0
        ? undefined
        : `${prefix}[${index + 1}/${steps.length}] ${oneLine(steps[index]?.description ?? '')}`;
    };
    const outages = new Set<number | undefined>();
    const announce = (key: StepKey): void => {
      const step = steps.find((one) => one.key === key);
      if (key === 'open') this.print([`${prefix}started`]);
      if (!step?.downtime || outages.has(step.phase)) return;
      outages.add(step.phase);
      this.print([`${prefix}${step.phase === undefined ? '' : "a replica's "}downtime starts`]);
    };
    return (event) => {
      if (event.type === 'began' && this.isBrief) announce(event.step);
      if (event.type === 'said') return this.print(this.screen.advice([prefix + event.text]));
      if (event.type === 'notice') {
        return this.print(findingsView(this.screen, [noticeOf({ ...event, text: prefix + event.text })]));
      }
      const id = `${operation} ${event.step}`;
      const label = labelOf(event.step);
      if (event.type === 'doing') {
        // `transient` is set when a step reports its own work. Without it, the text names what the step is waiting for.
        const text = event.transient === undefined && !this.spinner ? `waiting: ${event.text}` : event.text;
        this.doing(id, label ?? prefix, text, event.transient);
      } else if (event.type === 'retrying') this.doing(id, label ?? prefix, `trying again: ${event.cause}`);
      else if (event.type === 'ended') this.end(id, true);
      else if (label) this.begin(id, label);
    };
  }

  /** Ends the operation's lines. Any step that is still running has failed. */
  settle(operation: string, summary?: { ok: boolean; text: string }): void {
    for (const id of this.active.keys()) if (id.startsWith(`${operation} `)) this.end(id, false);
    if (summary && this.many) this.print([`${this.mark(summary.ok)} ${oneLine(summary.text)}`]);
  }

  stop(): void {
    clearInterval(this.ticker);
    this.spinner?.stop();
  }

  private mark(ok: boolean): string {
    return ok
      ? this.screen.style('green', this.screen.symbols.done)
      : this.screen.style('red', this.screen.symbols.failed);
  }

  private timed({ label, beganAt }: Active): string {
    const elapsed = Date.now() - beganAt;
    return elapsed < QUIET_MS
      ? brief(label)
      : `${brief(label)} ${this.screen.style('dim', `(${formatDuration(elapsed)})`)}`;
  }

  private begin(id: string, label: string): void {
    clearTimeout(this.active.get(id)?.pending);
    const step: Active = { label, beganAt: Date.now() };
    this.active.set(id, step);
    if (this.isBrief) this.reportWhileSlow(step);
    else if (!this.spinner) this.print([`${label} ...`]);
  }

  private reportWhileSlow(step: Active): void {
    step.pending ??= setInterval(() => {
      const line = [brief(step.label), step.doing].filter(Boolean).join(': ');
      if (line !== step.printed) this.print([line]);
      step.printed = line;
    }, SLOW_MS).unref();
  }

  private doing(id: string, label: string, text: string, transient = false): void {
    const step = this.active.get(id) ?? { label, beganAt: Date.now() };
    this.active.set(id, step);
    step.doing = oneLine(text);
    if (this.spinner) return;
    if (this.isBrief) return this.reportWhileSlow(step);
    if (transient) {
      // The step is working again, so cancel the pending line about its wait.
      clearTimeout(step.pending);
      step.pending = undefined;
      return;
    }
    step.pending ??= setTimeout(() => {
      step.pending = undefined;
      if (step.doing === step.printed) return;
      step.printed = step.doing;
      this.print([`${label.replace(/\] .*/, ']')} ${step.doing}`.trim()]);
    }, QUIET_MS);
  }

  private end(id: string, ok: boolean): void {
    const step = this.active.get(id);
    if (!step) return;
    this.active.delete(id);
    clearTimeout(step.pending);
    const elapsed = Date.now() - step.beganAt;
    const after = elapsed < QUIET_MS ? '' : ` after ${formatDuration(elapsed)}`;
    if (this.isBrief) this.print(ok ? [] : [`${brief(step.label)}: stopped${after}`]);
    else if (!this.spinner)
      this.print([`${step.label.replace(/\] .*/, ']')} ${ok ? 'done' : 'stopped'}${after}`]);
    else if (!this.many || this.verbose) this.print([`${this.mark(ok)} ${this.timed(step)}`]);
  }

  /** Lets others print while the spinner is out of the way. */
  aside(print: () => void): void {
    if (this.backlog) return void this.backlog.push(print);
    this.spinner?.stop();
    print();
    this.redraw();
  }

  /** Leaves the terminal to a question. */
  async suspended<T>(ask: () => Promise<T>): Promise<T> {
    const backlog: (() => void)[] = (this.backlog = []);
    this.spinner?.stop();
    try {
      return await ask();
    } finally {
      this.backlog = undefined;
      for (const print of backlog) this.aside(print);
    }
  }

  private print(lines: string[]): void {
    this.aside(() => this.screen.print(lines));
  }

  private redraw(): void {
    if (!this.spinner || this.backlog) return;
    const lines = [...this.active.values()]
      .slice(0, Math.max(1, Math.floor((this.screen.stream.rows - 2) / 2)))
      .map((step) => {
        const line = this.timed(step);
        const { doing } = step;
        return doing && !this.many ? `${line}\n    ${this.screen.style('dim', brief(doing))}` : line;
      });
    if (lines.length === 0) return void this.spinner.stop();
    this.spinner.text = lines.join('\n  ');
    if (!this.spinner.isSpinning) this.spinner.start();
  }
}

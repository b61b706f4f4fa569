import { Declined, EXIT, type Failure, UsageError } from '../../lib/errors.ts';
import { singleLine } from '../../lib/gutter.ts';
import { type CarriedFlags, renderAdviceIn } from './advice.ts';
import { Screen } from './screen.ts';
import { oneLine, plainJson } from './text.ts';

const STATUS_OF_EXIT: Record<number, string> = {
  [EXIT.refused]: 'refused',
  [EXIT.interrupted]: 'interrupted',
};

export interface TerminalOptions {
  /** With `json` or `yaml`, stdout gets one document and nothing else. */
  output?: string;
  verbose?: boolean;
  flags?: CarriedFlags;
}

/** Results go to `out`; plans that await an answer, progress and diagnostics to `err`. */
export class Terminal {
  out: Screen;
  readonly err: Screen;
  readonly verbose: boolean;
  private documentPrinted = false;

  constructor(private readonly options: TerminalOptions) {
    this.out = new Screen(process.stdout, options.flags);
    this.err = new Screen(process.stderr, options.flags);
    this.verbose = options.verbose ?? false;
  }

  get wantsDocument(): boolean {
    return this.options.output === 'json' || this.options.output === 'yaml';
  }

  /** The flags that chose the cluster and the user. */
  get connection(): string[] {
    return this.options.flags?.connection ?? [];
  }

  get canAsk(): boolean {
    return process.stdin.isTTY && process.stderr.isTTY;
  }

  /** Prints the result as a document if one was asked for, else as these lines. */
  async result(document: object, lines: (screen: Screen) => string[]): Promise<void> {
    if (!this.wantsDocument) return this.out.print(lines(this.out));
    if (this.documentPrinted) return;
    this.documentPrinted = true;
    const serialize =
      this.options.output === 'yaml' ? (await import('../../yaml/write.ts')).toYaml : plainJson;
    const rendered = renderAdviceIn(document, this.options.flags ?? { connection: [] });
    this.out.print([serialize(rendered).trimEnd()]);
  }

  /** For a command whose stdout carries data. From now on, results go to `err` too. */
  keepOffStdout(): void {
    this.out = this.err;
  }

  say(text: string): void {
    this.err.print(this.err.paragraph(text));
  }

  log(line: string): void {
    if (this.verbose) this.err.print([this.err.style('dim', oneLine(line))]);
  }

  failure(failure: Pick<Failure, 'message' | 'next'>): void {
    const { message, next } = failure;
    if (failure instanceof Declined) return this.say(message);
    const advice = this.err.advice(next, '  ', { areExamples: failure instanceof UsageError });
    this.err.print([...this.err.labelled('error', 'red', message), ...advice]);
  }

  /** Prints the failure that ends a command, also as a document if one was asked for. Resolves to the exit status. */
  async endWith(failure: Failure): Promise<number> {
    const { message, next, exitCode } = failure;
    this.failure(failure);
    await this.result(
      { status: STATUS_OF_EXIT[exitCode] ?? 'failed', error: { message: singleLine(message), next } },
      () => [],
    );
    return exitCode;
  }
}

import { stripVTControlCharacters, styleText } from 'node:util';
import { GUTTER } from '../../lib/gutter.ts';
import { type Advice, isCommand } from '../../lib/shell.ts';
import { type CarriedFlags, renderAdvice } from './advice.ts';
import { oneLine, plain, wrap } from './text.ts';

type Style = 'bold' | 'dim' | 'red' | 'yellow' | 'green' | 'cyan';

const MAX_WIDTH = 110;
const UNICODE = {
  arrow: '→',
  done: '✓',
  failed: '✗',
  todo: '·',
  first: '┌',
  within: '│',
  last: '└',
  only: '[',
  times: '×',
};
const ASCII: typeof UNICODE = {
  arrow: '->',
  done: 'ok',
  failed: 'x',
  todo: '-',
  first: '/',
  within: '|',
  last: '\\',
  only: '[',
  times: 'x',
};

/** One output stream, and what it can show. */
export class Screen {
  /** Whether lines can be redrawn. A terminal that reports no columns would send a spinner into an endless loop. */
  readonly live: boolean;
  readonly symbols: typeof UNICODE;
  private readonly coloured: boolean;

  constructor(
    readonly stream: NodeJS.WriteStream,
    private readonly flags: CarriedFlags = { connection: [] },
  ) {
    const isDumb = process.env.TERM === 'dumb';
    this.live = stream.isTTY && stream.columns > 0 && !isDumb;
    this.coloured = this.live && !process.env.NO_COLOR;
    this.symbols = isDumb ? ASCII : UNICODE;
  }

  /** Text that goes to a pipe or a log is not wrapped, so that it can be searched. */
  get width(): number {
    return this.stream.isTTY ? Math.min(this.stream.columns || 80, MAX_WIDTH) : Infinity;
  }

  get height(): number {
    return this.stream.isTTY ? this.stream.rows || 24 : Infinity;
  }

  /** How many rows the lines take, once the terminal has broken the long ones. */
  rowsOf(lines: string[]): number {
    const columns = this.stream.columns || 80;
    return lines.reduce(
      (sum, line) => sum + (Math.ceil(stripVTControlCharacters(line).length / columns) || 1),
      0,
    );
  }

  style(style: Style, text: string): string {
    return this.coloured ? styleText(style, text, { validateStream: false }) : text;
  }

  /** Wraps text to the screen's width, ignoring the text's own line breaks. */
  paragraph(text: string, indent = '', hanging = indent): string[] {
    return wrap(oneLine(text), this.width, indent, hanging);
  }

  /** A paragraph that starts with a coloured label, such as `error:`. */
  labelled(label: string, colour: Style, text: string): string[] {
    const [first = '', ...rest] = this.paragraph(`${label}: ${text}`, '', '  ');
    return [first.replace(`${label}:`, this.style(colour, `${label}:`)), ...rest];
  }

  command(line: Advice): string {
    return oneLine(renderAdvice(line, this.flags));
  }

  /**
   * Sentences, commands and quoted text, one for each entry. A command is never wrapped, so that it can be pasted.
   * On a terminal, commands in a row are joined by `&&`, so that a `scale` is not run after its `retain` has failed.
   */
  advice(lines: Advice[], indent = '', { areExamples = false } = {}): string[] {
    return lines.flatMap((line, index) => {
      if (isCommand(line)) {
        const goesOn =
          this.stream.isTTY && !areExamples && isCommand(lines[index + 1]) && !('comment' in line);
        return `${indent}  ${this.style('cyan', this.command(line) + (goesOn ? ' &&' : ''))}`;
      }
      const margin = line.startsWith(GUTTER) ? GUTTER : (/^ */.exec(line)?.[0] ?? '');
      return this.paragraph(line.slice(margin.length), indent + margin);
    });
  }

  /** A file's text: exact for a pipe or a file, and harmless for a terminal. */
  printVerbatim(text: string): void {
    this.stream.write(this.stream.isTTY ? plain(text.replace(/\r\n?/g, '\n')) : text);
  }

  /** Erases the last rows, if the terminal can redraw lines. */
  erase(rows: number): void {
    if (!this.live || rows === 0) return;
    this.stream.moveCursor(0, -rows);
    this.stream.clearScreenDown();
  }

  print(lines: string[]): void {
    if (lines.length > 0) this.stream.write(`${lines.join('\n')}\n`);
  }
}

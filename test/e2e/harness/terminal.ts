import { EventEmitter, once } from 'node:events';
import { spawn, type IPty } from '@lydell/node-pty';
import xterm from '@xterm/headless';
import type { RunOptions } from './processes.ts';
import type { Sandbox } from './sandbox.ts';

export const KEY = {
  enter: '\r',
  up: '\x1b[A',
  down: '\x1b[B',
  escape: '\x1b',
  ctrlC: '\x03',
  ctrlD: '\x04',
  clearLine: '\x15',
};

export interface TerminalOptions extends Pick<RunOptions, 'env' | 'via'> {
  /** With 0 the terminal reports no size, as one under `script` or `docker run -t` may. */
  columns?: number;
}

export interface TerminalResult {
  code: number;
  /** All that the terminal shows, scrollback included. */
  text: string;
  /** Whether the program left the terminal's settings as they were, and the cursor visible. */
  isSane: boolean;
}

const [COLUMNS, ROWS] = [80, 24];
const [HIDE_CURSOR, SHOW_CURSOR] = ['\x1b[?25l', '\x1b[?25h'];
const END = /<ended (\d+) (\w+)>/;
const PATIENCE_MS = 60_000;

/** The shell outlives the program to read the settings back, and waits so that no output is lost when it exits. */
const SHELL = `trap : INT; stty cols "$0"; before=$(stty -g); "$@"; code=$?
[ "$before" = "$(stty -g)" ] && settings=same || settings=changed
printf '\\n<ended %s %s>' $code $settings; read -r _`;

/** A program on a real 80x24 pseudo-terminal, and the screen that a person would see. */
export class Pseudoterminal {
  /** Every byte that it has written, escape sequences too. */
  raw = '';
  private readonly pty: IPty;
  private readonly emulator: xterm.Terminal;
  private readonly changes = new EventEmitter();

  constructor(sandbox: Sandbox, command: string[], { env, via, columns = COLUMNS }: TerminalOptions) {
    const size = { cols: columns || COLUMNS, rows: ROWS };
    const unset = { NO_COLOR: undefined, FORCE_COLOR: undefined, CI: undefined };
    const variables = { ...sandbox.cluster.env, ...unset, KUBECONFIG: via?.kubeconfig, ...env };
    this.emulator = new xterm.Terminal({ ...size, allowProposedApi: true });
    this.pty = spawn('sh', ['-c', SHELL, String(columns), ...command], {
      ...size,
      name: env?.TERM ?? 'xterm-256color',
      cwd: sandbox.folder,
      env: Object.fromEntries(Object.entries(variables).filter(([, value]) => value !== undefined)),
    });
    this.pty.onData((data) =>
      this.emulator.write(data, () => {
        this.raw += data;
        this.changes.emit('change');
      }),
    );
    // The plugin outlasts a hang-up, so the whole process group is ended.
    sandbox.defer(() => process.kill(-this.pty.pid, 'SIGKILL'));
  }

  /** The 24 rows in view. */
  get screen(): string {
    return this.linesFrom(this.emulator.buffer.active.baseY);
  }

  get text(): string {
    return this.linesFrom(0);
  }

  type(...keys: string[]): void {
    this.pty.write(keys.join(''));
  }

  /** Waits until the screen shows `pattern`, and resolves to that screen. Fails if the program ends first. */
  async shows(pattern: string | RegExp): Promise<string> {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    for (let { screen } = this; ; { screen } = this) {
      if (typeof pattern === 'string' ? screen.includes(pattern) : pattern.test(screen)) return screen;
      if (END.test(screen) || signal.aborted)
        throw new Error(`The screen never showed ${pattern}:\n${this.text}`);
      await once(this.changes, 'change', { signal }).catch(() => undefined);
    }
  }

  /** Waits for `prompt`, and types. */
  async answer(prompt: string | RegExp, ...keys: string[]): Promise<void> {
    await this.shows(prompt);
    this.type(...keys);
  }

  async ended(): Promise<TerminalResult> {
    const [marker = '', code, settings] = END.exec(await this.shows(END)) ?? [];
    const isCursorShown = this.raw.lastIndexOf(HIDE_CURSOR) <= this.raw.lastIndexOf(SHOW_CURSOR);
    return {
      code: Number(code),
      text: this.text.replace(marker, '').trimEnd(),
      isSane: settings === 'same' && isCursorShown,
    };
  }

  private linesFrom(first: number): string {
    const { active } = this.emulator.buffer;
    const lines = Array.from({ length: active.length - first }, (_, row) =>
      active.getLine(first + row)?.translateToString(true),
    );
    return lines.join('\n').trimEnd();
  }
}

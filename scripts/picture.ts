// Draws docs/migration.svg from a real migration on a pseudo-terminal. `npm run picture` runs it in a lab.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { spawn } from '@lydell/node-pty';
import xterm from '@xterm/headless';
import type { IBufferCell, IBufferLine } from '@xterm/headless';

const COMMAND = ['storage', 'migrate', 'jenkins'];
const [COLUMNS, CELL_WIDTH, LINE_HEIGHT, MARGIN] = [80, 8.4, 17, 14];
const PALETTE = ['#484f58', '#ff7b72', '#3fb950', '#d29922', '#58a6ff', '#bc8cff', '#39c5cf', '#e6edf3'];

async function record(): Promise<IBufferLine[]> {
  const size = { cols: COLUMNS, rows: 60 };
  const screen = new xterm.Terminal({ ...size, allowProposedApi: true });
  screen.write(`$ kubectl ${COMMAND.join(' ')}\r\n`);
  const program = spawn('kubectl', COMMAND, { ...size, name: 'xterm-256color' });
  let answered = false;
  program.onData((data) => {
    screen.write(data);
    if (answered || !data.includes('(y/N)')) return;
    answered = true;
    program.write('y\r');
  });
  const { exitCode } = await new Promise<{ exitCode: number }>((resolve) => program.onExit(resolve));
  if (exitCode !== 0) throw new Error(`The migration exited with ${exitCode}.`);
  await new Promise<void>((resolve) => screen.write('', resolve));
  const { active } = screen.buffer;
  return Array.from({ length: active.baseY + active.cursorY }, (_, row) => active.getLine(row) ?? []).flat();
}

function styleOf(cell: IBufferCell): string {
  const colour = cell.isFgPalette() ? PALETTE[cell.getFgColor() % PALETTE.length] : cell.isDim() && '#8b949e';
  return `${colour ? ` fill="${colour}"` : ''}${cell.isBold() ? ' font-weight="bold"' : ''}`;
}

function draw(line: IBufferLine, row: number): string {
  const runs: { style: string; text: string }[] = [];
  for (let column = 0; column < line.translateToString(true).length; column++) {
    const cell = line.getCell(column);
    const [style, text] = [cell ? styleOf(cell) : '', cell?.getChars() || ' '];
    const last = runs.at(-1);
    if (last?.style === style) last.text += text;
    else runs.push({ style, text });
  }
  const spans = runs.map(
    ({ style, text }) =>
      `<tspan${style}>${text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</tspan>`,
  );
  return `<text x="${MARGIN}" y="${MARGIN + (row + 0.8) * LINE_HEIGHT}" xml:space="preserve">${spans.join('')}</text>`;
}

execFileSync('kubectl', ['apply', '-f', 'examples/jenkins.yaml']);
execFileSync('kubectl', ['rollout', 'status', 'deploy/jenkins']);
const lines = await record();
const [width, height] = [COLUMNS * CELL_WIDTH + 2 * MARGIN, lines.length * LINE_HEIGHT + 2 * MARGIN];
const svg = [
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" fill="#e6edf3" font-size="14" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace">`,
  '<rect width="100%" height="100%" rx="6" fill="#0d1117"/>',
  ...lines.map(draw),
  '</svg>\n',
];
writeFileSync('docs/migration.svg', svg.join('\n'));

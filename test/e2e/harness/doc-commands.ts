import { readFileSync } from 'node:fs';
import type { Result, RunOptions } from './processes.ts';
import type { TestLab } from './test-lab.ts';

/** The `sh` blocks of a page's section, as a reader would paste them. */
export function docBlocks(page: string, heading: string): string[] {
  const text = readFileSync(new URL(`../../../${page}`, import.meta.url), 'utf8');
  const blocks: string[] = [];
  let section: string | undefined;
  for (const [, title, language, block = ''] of text.matchAll(/^#+ (.+)$|^ *```(\w*)\n([^]*?)^ *```$/gm)) {
    section = title ?? section;
    if (section === heading && language === 'sh') blocks.push(block);
  }
  if (blocks.length === 0) throw new Error(`${page} has no commands under "${heading}".`);
  return blocks;
}

/** The commands of those blocks one by one, without comments and with continued lines joined. */
export function docCommands(page: string, heading: string): string[] {
  return docBlocks(page, heading)
    .flatMap((block) =>
      block
        .replace(/\\\n\s*/g, '')
        .replace(/\|\n\s*/g, '| ')
        .split('\n'),
    )
    .map((line) =>
      line
        .replace(/(^|\s)# .*/, '')
        .replace(/ &&\s*$/, '')
        .trim(),
    )
    .filter(Boolean);
}

/** Runs a line as a reader's shell would, in the test's folder. A pipeline fails if any part of it does. */
export function runLine(lab: TestLab, line: string, options?: RunOptions): Promise<Result> {
  return lab.spawn('bash', ['-o', 'pipefail', '-c', line], options).result;
}

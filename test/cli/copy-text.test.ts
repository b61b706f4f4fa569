import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { COPY_SCRIPT } from '../../src/steps/copying/script.ts';

const FOLDER = 'src/steps/copying/scripts';
/** Linux refuses to start a program with a longer argument. */
const MAX_ARGUMENT_BYTES = 128 * 1024;

const matches = (pattern) => new Set(COPY_SCRIPT.match(pattern));

describe("the text of the copy pod's command", () => {
  test.for(readdirSync(FOLDER).filter((name) => /\.(sh|awk)$/.test(name)))('holds %s', (name) => {
    const text = readFileSync(`${FOLDER}/${name}`, 'utf8');
    const whole = name === 'start.sh' ? text : `unpack ${name} <<'END_OF_FILE'\n${text}END_OF_FILE\n`;
    expect(COPY_SCRIPT).toContain(whole);
    expect(text).not.toContain('END_OF_FILE');
  });

  // ShellCheck assumes that a name in capitals comes from the environment, so it would miss a misspelt one.
  test('defines the exit statuses that it uses', () => {
    expect(matches(/(?<=\$)EXIT_\w+/g)).toEqual(matches(/(?<=^readonly )EXIT_\w+/gm));
  });

  test('is printable ASCII, without carriage returns', () => {
    expect(matches(/[^\n -~]/g)).toEqual(new Set());
  });

  test('fits in one argument', () => {
    expect(Buffer.byteLength(COPY_SCRIPT)).toBeLessThan(MAX_ARGUMENT_BYTES);
  });
});

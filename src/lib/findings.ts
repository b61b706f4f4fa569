import { singleLine } from './gutter.ts';
import { type Advice, isCommand } from './shell.ts';
import { distinctBy } from './lists.ts';

export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Finding {
  /** Stable, and a row in docs/reference/checks.md. */
  id: string;
  severity: Severity;
  /** Kind and name: `pvc/data`. */
  object: string;
  message: string;
  /** Empty when there is nothing to fix. A document has it as text, with a line for each entry. */
  fix: Advice[];
}

const finding =
  (severity: Severity) =>
  (id: string, object: string, message: string, fix: Advice | Advice[] = []): Finding => ({
    id,
    severity,
    object: singleLine(object),
    message: singleLine(message),
    fix: [fix]
      .flat()
      .filter((line) => line !== '')
      .map((line) => (isCommand(line) ? line : singleLine(line))),
  });

export const error = finding('error');
export const warning = finding('warning');
export const info = finding('info');

export function asWarning(found: Finding): Finding {
  return found.severity === 'error' ? { ...found, severity: 'warning' } : found;
}

export function errorsAmong<T extends Finding>(findings: T[]): T[] {
  return findings.filter(({ severity }) => severity === 'error');
}

export function hasErrors(findings: Finding[]): boolean {
  return findings.some(({ severity }) => severity === 'error');
}

/** The first finding for each object and message. */
export function withoutRepeats<T extends Finding>(findings: T[]): T[] {
  return distinctBy(findings, ({ object, message }) => `${object} ${message}`);
}

/** Most serious first, and otherwise in the order given. */
export function bySeverity<T extends Finding>(findings: T[]): T[] {
  return findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}

import { singleLine } from './gutter.ts';

export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Finding {
  /** Stable, and a row in docs/reference/checks.md. */
  id: string;
  severity: Severity;
  /** Kind and name: `pvc/data`. */
  object: string;
  message: string;
  /** Commands and sentences, one per line; empty when there is nothing to fix. */
  fix: string;
}

/** Each entry becomes exactly one line. */
export function joinFix(lines: string | string[]): string {
  return [lines].flat().map(singleLine).join('\n');
}

const finding =
  (severity: Severity) =>
  (id: string, object: string, message: string, fix: string | string[] = ''): Finding => ({
    id,
    severity,
    object: singleLine(object),
    message: singleLine(message),
    fix: joinFix(fix),
  });

export const error = finding('error');
export const warning = finding('warning');
export const info = finding('info');

/** The fix as a list of advice, such as a Failure's `next`. */
export function fixLines({ fix }: Pick<Finding, 'fix'>): string[] {
  return fix === '' ? [] : fix.split('\n');
}

export function asWarning(found: Finding): Finding {
  return found.severity === 'error' ? { ...found, severity: 'warning' } : found;
}

export function hasErrors(findings: Finding[]): boolean {
  return findings.some(({ severity }) => severity === 'error');
}

/** Most serious first, and otherwise in the order given. */
export function bySeverity<T extends Finding>(findings: T[]): T[] {
  return findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}

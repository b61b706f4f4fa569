import { SEVERITIES, type Finding, type Severity } from '../../lib/findings.ts';
import type { Screen } from './screen.ts';
import { brief, count } from './text.ts';

const LABELS = {
  error: ['error', 'red'],
  warning: ['warning', 'yellow'],
  info: ['note', 'dim'],
} as const satisfies Record<Severity, unknown>;

/** `withIds` adds each finding's id (docs/reference/ lists them), and keeps volume names whole. */
export function findingsView(screen: Screen, findings: Finding[], withIds = false): string[] {
  return findings.flatMap(({ id, severity, object, message, fix }) => {
    const [label, colour] = LABELS[severity];
    const text = `${object ? `${object}: ` : ''}${message}${withIds ? ` [${id}]` : ''}`;
    const shown = screen.stream.isTTY && !withIds ? brief(text) : text;
    return [...screen.labelled(label, colour, shown), ...screen.advice(fix, '  ')];
  });
}

/** Such as `1 error, 2 notes`. */
export function tally(findings: Finding[]): string {
  return SEVERITIES.flatMap((severity) => {
    const amount = findings.filter((finding) => finding.severity === severity).length;
    return amount > 0 ? count(amount, LABELS[severity][0]) : [];
  }).join(', ');
}

// The result of each step of a rehearsal.
import { errorsAmong } from '../../lib/findings.ts';
import type { Attempt } from './operations.ts';

export const STEPS = [
  'start',
  'rename',
  'migrate',
  'resize',
  'snapshot',
  'restore',
  'move',
  'rollback',
  'resume',
  'cleanup',
] as const;
export type StepName = (typeof STEPS)[number];

/** All but `message` is our own words or a fixed code, and so fit for a report. */
export interface Row {
  step: StepName;
  /** `unsupported`: the class does not claim to do it. `not-tried`: it needs a step that did not work. */
  result: 'works' | 'failed' | 'unsupported' | 'not-tried';
  downtimeMs?: number;
  /** How many records the pod checked afterwards. */
  records?: number;
  /** The flags that this step was found to need. */
  needs?: string[];
  reason?: string;
  /** The ids of the plan's errors and warnings. */
  findings?: string[];
  failedAction?: string;
  /** The reasons of Kubernetes' warning events, such as FailedMount. */
  events?: string[];
  /** It may quote a driver, a webhook or a pod's log, and so hold a secret. */
  message?: string;
}

export type Outcome = Omit<Row, 'step'>;

/** `expected` is the status in which the operation should end. */
export function outcomeOf(attempt: Attempt, expected: Attempt['status'] = 'completed'): Outcome {
  const { status, error, downtimeMs, failedAction } = attempt;
  const ids = attempt.findings.filter(({ severity }) => severity !== 'info').map(({ id }) => id);
  const findings = ids.length > 0 ? [...new Set(ids)] : undefined;
  if (status === expected && !error) return { result: 'works', downtimeMs, findings };
  const errors = errorsAmong(attempt.findings);
  const message =
    error?.message ?? errors.map((one) => [one.object, one.message].filter(Boolean).join(': ')).join(' ');
  const copyStatus = /\(exit status (\d+)\)/.exec(message)?.[1];
  const reason = `The operation's status is ${status}${copyStatus ? `, and a copy pod's exit status ${copyStatus}` : ''}.`;
  return { result: 'failed', findings, failedAction, reason, message: message || undefined };
}

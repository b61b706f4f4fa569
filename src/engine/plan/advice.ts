import { kindName } from '../../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import { type Invocation, shell, type Advice, isCommand } from '../../lib/shell.ts';
import type { PublicPlan } from './plan.ts';

/** On a journal's ConfigMap: the label by which it is found, and the annotation that names its subject. */
export const JOURNAL_LABEL = `${OUR_PREFIX}journal`;
export const SUBJECT = `${OUR_PREFIX}subject`;

/** For a plan's notes, which are written before it has a journal. Never for a rollback: see `journalCommand`. */
export function finishCommand({ subject, namespace }: Pick<PublicPlan, 'subject' | 'namespace'>): Invocation {
  return shell`kubectl storage finish ${kindName(subject)} -n ${namespace}`;
}

export function isFinishCommand(line: Advice): boolean {
  return isCommand(line) && 'args' in line && line.args[1] === 'finish';
}

interface JournalName {
  name: string;
  namespace?: string;
}

/**
 * A command that names the operation by its journal. If it named the workload or claim, pasting it a second time could
 * act on a different operation.
 */
export function journalCommand(
  verb: string,
  { name, namespace = '' }: JournalName,
  ...flags: string[]
): Invocation {
  return shell`kubectl storage ${verb} ${[name, ...flags]} -n ${namespace}`;
}

/** `hasServed` if the application may have written to a volume that the rollback would take from it. */
export function rollbackAdvice(journal: JournalName, hasServed = false): Advice[] {
  return [
    hasServed ? 'To see the ways back, one of which keeps what has been written since:' : 'To roll back:',
    journalCommand('rollback', journal),
  ];
}

export function recoveryAdvice(journal: JournalName, rollingBack: boolean, hasServed = false): Advice[] {
  const resume = journalCommand('resume', journal);
  if (rollingBack) return ['To finish the rollback:', resume];
  return ['To finish:', resume, ...rollbackAdvice(journal, hasServed)];
}

/** For an operation that creates no claim, and whose claim has gone. */
export function abandonAdvice(journal: JournalName): Advice[] {
  return ['Abandon the operation, which then says how to go on:', journalCommand('abandon', journal)];
}

/**
 * The start of a note that lists the workloads still to be migrated. A batch's summary recognises the note by this
 * text, and leaves it out.
 */
export const NOT_ALONE = 'Upgrade or push nothing until these have been migrated too:';

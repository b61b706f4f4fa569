import { kindName } from '../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import { shell } from '../messages/shell.ts';
import type { PublicPlan } from './plan.ts';

/** On a journal's ConfigMap: the label by which it is found, and the annotation that names its subject. */
export const JOURNAL_LABEL = `${OUR_PREFIX}journal`;
export const SUBJECT = `${OUR_PREFIX}subject`;

/** The command that acts on an operation, such as `kubectl storage resume deploy/web -n shop`. */
export function operationCommand(
  verb: string,
  { subject, namespace }: Pick<PublicPlan, 'subject' | 'namespace'>,
): string {
  return shell`kubectl storage ${verb} ${kindName(subject)} -n ${namespace}`;
}

/** Names the operation by its journal, which also works if it is not the latest on its subject. */
export function journalCommand(
  verb: string,
  { name, namespace = '' }: { name: string; namespace?: string },
): string {
  return shell`kubectl storage ${verb} ${name} -n ${namespace}`;
}

export function recoveryAdvice(
  plan: Pick<PublicPlan, 'subject' | 'namespace'>,
  rollingBack: boolean,
): string[] {
  const resume = operationCommand('resume', plan);
  if (rollingBack) return ['To finish the rollback:', resume];
  return ['To finish:', resume, 'To roll back:', operationCommand('rollback', plan)];
}

/** Without a namespace, for all of them. */
export function cleanupCommand(namespace: string | undefined): string {
  return shell`kubectl storage cleanup ${namespace ? ['-n', namespace] : '-A'}`;
}

/** Deletes these retired volumes and no others, each only if its data is known to be on another. */
export function cleanupOfCommand(namespace: string, volumes: string[]): string {
  return shell`kubectl storage cleanup ${volumes.map((volume) => `pv/${volume}`)} -n ${namespace}`;
}

/** Deletes a retired volume although it may hold the only copy of its data. */
export function discardDataCommand(namespace: string, volume: string): string {
  return shell`kubectl storage cleanup ${`pv/${volume}`} --discard-data -n ${namespace}`;
}

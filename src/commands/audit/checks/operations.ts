import type { OperationSummary } from '../../../engine/journal/summary.ts';
import { error, info, type Finding } from '../../../lib/findings.ts';
import { shell } from '../../../lib/shell.ts';
import { traitsOf } from '../../../storage/traits.ts';
import {
  inNamespace,
  type NamespacedFinding,
  type Inventory,
} from '../../../workflow/inventory/inventory.ts';

function unfinished(operation: OperationSummary): Finding[] {
  const { name, namespace, subject, command, status, rollingBack, holder, next } = operation;
  const what = `Its ${rollingBack ? 'rollback' : command}`;
  const showStatus = shell`kubectl storage status ${subject} -n ${namespace}`;
  if (status === 'running')
    return [info('operation-running', subject, `${what} is being run by ${holder}.`, showStatus)];
  if (status === 'parked') {
    const rest = traitsOf(operation).replacesSubject
      ? 'it is still parked'
      : 'its source has not been updated yet';
    return [info('operation-parked', subject, `${what} is done, and ${rest}.`, next)];
  }
  if (operation.awaitsFinish)
    return [
      info(
        'operation-parked',
        subject,
        `Its ${command} is rolled back, and its source has not been updated yet.`,
        next,
      ),
    ];
  if (status === 'stopped') {
    const message = `${what} is not finished, and nobody is running it.${traitsOf(operation).leavesPodsAlone ? '' : ' The application may be down.'}`;
    return [error('operation-unfinished', subject, message, next)];
  }
  if (status !== 'unreadable') return [];
  const fix = shell`kubectl get configmap ${name} -n ${namespace} -o yaml`;
  return [error('operation-unreadable', subject, operation.error ?? '', fix)];
}

export function checkOperations({ operations }: Inventory): NamespacedFinding[] {
  return operations.flatMap((operation) => inNamespace(operation.namespace, unfinished(operation)));
}

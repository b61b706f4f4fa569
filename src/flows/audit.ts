import type { Estate } from '../checks/audit/estate.ts';
import { auditReport } from '../checks/audit/report.ts';
import { EXIT, Failure, UsageError } from '../model/errors.ts';
import { bySeverity, SEVERITIES, warning, type Severity } from '../model/findings.ts';
import { didYouMean } from '../model/names.ts';
import { shell } from '../model/shell.ts';
import { auditView } from '../ui/audit-view.ts';
import { tally } from '../ui/findings-view.ts';
import { readEstate } from './estate.ts';
import type { Session } from './session.ts';

export interface AuditOptions {
  allNamespaces?: boolean;
  wide?: boolean;
  failOn?: Severity;
}

/** An audit that saw nothing must not pass for a clean one. */
function requireSight({ namespace = '', unreadable, objects, loose }: Estate): void {
  if (unreadable.includes('PersistentVolumeClaim')) {
    throw new Failure(`You may not list claims in namespace ${namespace}, so there is nothing to audit.`, [
      'Pass -n with a namespace of yours, or see what you may do:',
      shell`kubectl auth can-i --list -n ${namespace}`,
    ]);
  }
  const names = objects.Namespace?.map(({ metadata }) => metadata.name);
  if (namespace && names && !names.includes(namespace) && loose.length === 0)
    throw new UsageError(`There is no namespace ${namespace}.`, [
      didYouMean(namespace, names) ?? 'kubectl get namespaces',
    ]);
}

export async function audit({ cluster, terminal }: Session, options: AuditOptions): Promise<number> {
  const everywhere = options.allNamespaces ? await readEstate(cluster, undefined) : undefined;
  const isConfined = everywhere?.unreadable.includes('PersistentVolumeClaim');
  const estate = everywhere && !isConfined ? everywhere : await readEstate(cluster, cluster.namespace);
  requireSight(estate);
  const report = auditReport(estate);
  if (isConfined) {
    const message = `You may not list claims in all namespaces, so this is namespace ${cluster.namespace} alone.`;
    report.findings = bySeverity([
      ...report.findings,
      warning('checks-incomplete', '', message, 'kubectl auth can-i list pvc -A'),
    ]);
  }
  await terminal.result({ context: cluster.context, ...report }, (screen) =>
    auditView(screen, cluster.context, report, options.wide === true || terminal.verbose),
  );
  const serious = SEVERITIES.slice(0, options.failOn ? SEVERITIES.indexOf(options.failOn) + 1 : 0);
  const failing = report.findings.filter(({ severity }) => serious.includes(severity));
  if (failing.length === 0) return EXIT.done;
  terminal.say(`Failed by --fail-on ${options.failOn}: ${tally(failing)}.`);
  return EXIT.refused;
}

import { Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import { allNamespacesFlag } from '../../cli/flags.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import { EXIT, Failure, UsageError } from '../../lib/errors.ts';
import { bySeverity, SEVERITIES, warning, type Severity } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { tally } from '../../cli/views/findings-view.ts';
import type { Inventory } from '../../workflow/inventory/inventory.ts';
import { readInventory, readStatsOf } from '../../workflow/inventory/read.ts';
import { auditReport } from './report.ts';
import { auditView } from './view.ts';

export interface AuditOptions {
  allNamespaces?: boolean;
  wide?: boolean;
  failOn?: Severity;
}

/** An audit that could read nothing must not look like a clean one. */
function requireReadableNamespace({ namespace, unreadable, objects, unboundVolumes }: Inventory): void {
  if (unreadable.includes('PersistentVolumeClaim')) {
    throw new Failure(`You may not list claims in namespace ${namespace}, so there is nothing to audit.`, [
      'Pass -n with a namespace of yours, or see what you may do:',
      shell`kubectl auth can-i --list -n ${namespace}`,
    ]);
  }
  const names = objects.Namespace?.map(({ metadata }) => metadata.name);
  if (namespace && names && !names.includes(namespace) && unboundVolumes.length === 0)
    throw new UsageError(`There is no namespace ${namespace}.`, [
      didYouMean(namespace, names) ?? shell`kubectl get namespaces`,
    ]);
}

export async function audit({ cluster, terminal }: Session, options: AuditOptions): Promise<number> {
  const everywhere = options.allNamespaces ? await readInventory(cluster, undefined) : undefined;
  const isLimitedToNamespace = everywhere?.unreadable.includes('PersistentVolumeClaim');
  const storage =
    everywhere && !isLimitedToNamespace ? everywhere : await readInventory(cluster, cluster.namespace);
  requireReadableNamespace(storage);
  const report = auditReport({ ...storage, stats: await readStatsOf(cluster, storage) });
  if (isLimitedToNamespace) {
    const message = `You may not list claims in all namespaces, so this is namespace ${cluster.namespace} alone.`;
    report.findings = bySeverity([
      ...report.findings,
      warning('checks-incomplete', '', message, shell`kubectl auth can-i list pvc -A`),
    ]);
  }
  await terminal.result({ context: cluster.context, ...report }, (screen) =>
    auditView(screen, cluster.context, report, options.wide === true || terminal.verbose),
  );
  const serious = SEVERITIES.slice(0, options.failOn ? SEVERITIES.indexOf(options.failOn) + 1 : 0);
  // `usage-unknown` never fails the audit. The RBAC role for `audit` may not query the kubelets, and that is no
  // problem with the volumes.
  const failing = report.findings.filter(
    ({ id, severity }) => serious.includes(severity) && id !== 'usage-unknown',
  );
  if (failing.length === 0) return EXIT.done;
  terminal.say(`Failed by --fail-on ${options.failOn}: ${tally(failing)}.`);
  return EXIT.refused;
}

export class Audit extends ClusterCommand {
  static override summary = 'Show what could lose data or hang, and what to run.';
  static override description =
    'Lists each volume with its workload, then the hazards, most serious first, each with the command that fixes it. It changes nothing.';
  static override examples = [
    { description: 'Audit the whole cluster', command: '<%= config.bin %> audit -A' },
    { description: 'Show every column and finding', command: '<%= config.bin %> audit -o wide' },
    { description: 'Fail a CI job on any hazard', command: '<%= config.bin %> audit --fail-on warning' },
  ];
  static override flags = {
    'all-namespaces': allNamespacesFlag,
    output: Flags.option({
      char: 'o',
      options: ['wide', 'json', 'yaml'] as const,
      summary: 'Every column and finding, or one document.',
    })(),
    'fail-on': Flags.option({
      options: SEVERITIES,
      summary: 'Exit with 3 if a finding is at least this serious. Notes are info.',
    })(),
  };

  async run(): Promise<void> {
    const { flags } = await this.parse(Audit);
    await this.withCluster(flags, (session) =>
      audit(session, {
        allNamespaces: flags['all-namespaces'],
        wide: flags.output === 'wide',
        failOn: flags['fail-on'],
      }),
    );
  }
}

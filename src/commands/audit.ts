import { Flags } from '@oclif/core';
import { SEVERITIES } from '../model/findings.ts';
import { ClusterCommand } from './base.ts';
import { allNamespacesFlag } from './flags.ts';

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
    await this.withCluster(flags, async (session) => {
      const { audit } = await import('../flows/audit.ts');
      return audit(session, {
        allNamespaces: flags['all-namespaces'],
        wide: flags.output === 'wide',
        failOn: flags['fail-on'],
      });
    });
  }
}

import { buildInventory } from '../../workflow/inventory/inventory.ts';
import { readLeanState } from '../../workflow/inventory/lean-state.ts';
import { readStatsOf } from '../../workflow/inventory/read.ts';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import { allNamespacesFlag, outputFlag } from '../../cli/flags.ts';
import { mayDoAnything } from '../../kube/client/access.ts';
import { EXIT, Failure } from '../../lib/errors.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { dfFindings, dfRows } from './report.ts';
import { dfView } from './view.ts';

export async function df({ cluster, terminal }: Session, allNamespaces: boolean): Promise<number> {
  const namespace = allNamespaces ? undefined : cluster.namespace;
  const where = namespace ? `namespace ${namespace}` : 'all namespaces';
  // Sent first and alone, so that a bad login fails only once.
  await mayDoAnything(cluster);
  const inventory = await readLeanState(cluster, namespace, [
    'PersistentVolumeClaim',
    'PersistentVolume',
    'Pod',
    'Node',
  ]);
  if (inventory.unreadable.includes('PersistentVolumeClaim'))
    throw new Failure(`You may not list claims in ${where}.`, [
      'Pass -n with a namespace of yours, or ask for the right to list persistentvolumeclaims.',
    ]);
  const storage = buildInventory(inventory, [], Date.now());
  const reported = await readStatsOf(cluster, storage);
  const volumes = dfRows(storage, reported);
  const findings = dfFindings(volumes, reported, namespace);
  await terminal.result({ context: cluster.context, namespace, volumes, findings }, (screen) =>
    dfView(screen, volumes, allNamespaces),
  );
  if (volumes.length === 0) terminal.say(`No volumes in ${where}.${namespace ? ' -A looks in all.' : ''}`);
  else if (!terminal.wantsDocument)
    terminal.err.print(findingsView(terminal.err, findings, terminal.verbose));
  return EXIT.done;
}

export class Df extends ClusterCommand {
  static override summary = 'Show how full each volume is, fullest first.';
  static override description =
    'Asks the kubelets for the space and inodes of each mounted claim, which takes the right to get nodes/proxy. It changes nothing.';
  static override examples = [
    { description: 'In the whole cluster', command: '<%= config.bin %> df -A' },
    { description: 'In bytes, for a script', command: '<%= config.bin %> df -o json' },
  ];
  static override flags = { 'all-namespaces': allNamespacesFlag, ...outputFlag };

  async run(): Promise<void> {
    const { flags } = await this.parse(Df);
    await this.withCluster(flags, (session) => df(session, flags['all-namespaces']));
  }
}

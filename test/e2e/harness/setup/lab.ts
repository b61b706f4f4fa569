import { startChildLab } from '../../../lab/child-lab.ts';

/** Starts a lab for this run, unless there is one already or another cluster is given. */
export default async function setup(): Promise<(() => Promise<void>) | undefined> {
  if (process.env.LAB_DIR || process.env.E2E_KUBECONFIG) return undefined;
  const { folder, stop } = await startChildLab({ LAB_NODE_STATUS_PERIOD_MS: '250', ...process.env });
  process.env.LAB_DIR = folder;
  return stop;
}

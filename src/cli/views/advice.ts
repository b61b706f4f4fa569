// The one place where advice becomes text.
import { singleLine } from '../../lib/gutter.ts';
import { isRecord } from '../../lib/json.ts';
import { type Invocation, type Advice, adviceText, isContextFlag } from '../../lib/shell.ts';

/** The flags of this run that printed commands must have too. */
export interface CarriedFlags {
  /** Those that chose the cluster, such as `--context=prod`. */
  connection: string[];
  /** The running command, and those of its flags that are no part of its request, such as `--label=a=b`. */
  repeat?: { command: string; flags: string[] };
}

/** Helm has no flag for kubectl's --cluster, --user or --as-uid. */
const HELM_NAMES: Record<string, string> = {
  '--kubeconfig': '--kubeconfig',
  '--context': '--kube-context',
  '--as': '--kube-as-user',
  '--as-group': '--kube-as-group',
};

export function forHelm(flag: string): string[] {
  const [name = ''] = flag.split('=');
  return HELM_NAMES[name] ? [HELM_NAMES[name] + flag.slice(name.length)] : [];
}

/**
 * The flags to add to a printed command. `argocd` gets none, because it talks to the Argo CD server that it is logged
 * in to and ignores the kubeconfig.
 */
function flagsFor({ program, args, isRepeat }: Invocation, { connection, repeat }: CarriedFlags): string[] {
  if (program === 'helm') return connection.flatMap(forHelm);
  // `convert` works on files, and takes no connection flags.
  if (args[1] === 'convert' || (program !== 'kubectl' && program !== 'flux')) return [];
  // A command for another cluster has its own context, and the user's flags are not meant for that.
  if (args.some(isContextFlag)) return connection.filter((flag) => flag.startsWith('--kubeconfig='));
  return [...(isRepeat && repeat && args[1] === repeat.command ? repeat.flags : []), ...connection];
}

export function renderAdvice(line: Advice, flags: CarriedFlags): string {
  return adviceText(line, (invocation) => flagsFor(invocation, flags));
}

/** A `-o json` or `-o yaml` document, with its advice and commands as text. */
export function renderAdviceIn(value: unknown, flags: CarriedFlags): unknown {
  if (Array.isArray(value)) return value.map((item) => renderAdviceIn(item, flags));
  // A Kubernetes object holds the user's own text, which is never rewritten.
  if (!isRecord(value) || 'apiVersion' in value) return value;
  const field = (key: string, item: unknown): unknown => {
    if (!['fix', 'next', 'kubectl'].includes(key) || !Array.isArray(item)) return renderAdviceIn(item, flags);
    const lines = (item as Advice[]).map((line) => singleLine(renderAdvice(line, flags)));
    return key === 'fix' ? lines.join('\n') : lines;
  };
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, field(key, item)]));
}

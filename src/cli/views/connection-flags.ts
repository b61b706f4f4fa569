import { singleLine } from '../../lib/gutter.ts';
import { quote } from '../../lib/shell.ts';
import { isRecord } from '../../lib/json.ts';

const COMMAND = /^(\w+=\$\()?(kubectl|helm|flux|argocd) /;

/** Helm has no flag for kubectl's --cluster, --user or --as-uid. */
const HELM_NAMES: Record<string, string> = {
  '--kubeconfig': '--kubeconfig',
  '--context': '--kube-context',
  '--as': '--kube-as-user',
  '--as-group': '--kube-as-group',
};

/** The next token of a shell line, outside and inside double quotes. A single-quoted string is one token. */
const UNQUOTED_TOKEN = /^(?:\\.|\$'(?:\\.|[^'\\])*'|'[^']*'|[$<>]\(|[<>]&| --(?= )| #.*|.)/s;
const QUOTED_TOKEN = /^(?:\\.|\$\(|.)/s;

/** Whether a line of advice is a command to paste, rather than a sentence. */
export function isCommand(line: string): boolean {
  return COMMAND.test(line);
}

/** `argocd` gets none: it talks to the Argo CD server that it is logged in to, whatever the kubeconfig says. */
function flagsFor(invocation: string, flags: string[]): string[] {
  if (/^kubectl storage convert( |$)/.test(invocation)) return [];
  if (/^(xargs -r )?(kubectl|flux) /.test(invocation)) return flags;
  if (!invocation.startsWith('helm ')) return [];
  return flags.flatMap((flag) => {
    const [name = ''] = flag.split('=');
    return HELM_NAMES[name] ? HELM_NAMES[name] + flag.slice(name.length) : [];
  });
}

/** One program and its arguments, as far as they have been read. */
interface Invocation {
  text: string;
  /** Where its flags end, if a `--` or a comment follows them. */
  flagsEnd?: number;
  inQuotes?: boolean;
}

/** Adds the flags at the end, since kubectl finds a plugin only by the words before the first flag. */
function withFlags({ text, flagsEnd = text.trimEnd().length }: Invocation, flags: string[]): string {
  const added = flagsFor(text.trimStart(), flags).map((flag) => ` ${quote(flag)}`);
  return text.slice(0, flagsEnd) + added.join('') + text.slice(flagsEnd);
}

/** Gives the flags that chose the cluster (`--context=prod`) to each program of a shell line that talks to it. */
export function addConnectionFlags(line: string, flags: string[]): string {
  if (flags.length === 0) return line;
  let position = 0;
  /** Reads to the end of the line, or through the `)` of the substitution that it is in. */
  const readCommands = (): string => {
    let done = '';
    let current: Invocation = { text: '' };
    while (position < line.length) {
      const [token = ''] =
        (current.inQuotes ? QUOTED_TOKEN : UNQUOTED_TOKEN).exec(line.slice(position)) ?? [];
      position += token.length;
      if (!current.inQuotes && /^[|;&)]$/.test(token)) {
        done += withFlags(current, flags) + token;
        if (token === ')') return done;
        current = { text: '' };
        continue;
      }
      if (token === '"') current.inQuotes = !current.inQuotes;
      if (/^ (--|#)/.test(token)) current.flagsEnd ??= current.text.length;
      current.text += /^[$<>]\($/.test(token) ? token + readCommands() : token;
    }
    return done + withFlags(current, flags);
  };
  return readCommands() + line.slice(position);
}

/** Applies `addConnectionFlags` to the advice and commands in a `-o json` or `-o yaml` document. */
export function addConnectionFlagsToDocument(value: unknown, flags: string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => addConnectionFlagsToDocument(item, flags));
  // A Kubernetes object holds the user's own text, which is never rewritten.
  if (!isRecord(value) || 'apiVersion' in value) return value;
  const advice = (line: string): string => (isCommand(line) ? addConnectionFlags(line, flags) : line);
  const field = (key: string, item: unknown): unknown => {
    if (key === 'fix' && typeof item === 'string' && 'severity' in value)
      return item.split('\n').map(advice).join('\n');
    if ((key === 'next' || key === 'kubectl') && Array.isArray(item))
      return item.map((line) => advice(singleLine(String(line))));
    return addConnectionFlagsToDocument(item, flags);
  };
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, field(key, item)]));
}

import pLimit from 'p-limit';
import { isAutopilot } from '../objects/platforms.ts';
import { isReady } from '../objects/pods.ts';
import type { Node, Pod } from '../objects/types.ts';
import { statsInSummary, type ReportedStats } from '../objects/volume-stats.ts';
import { hasStatus } from './api-error.ts';
import type { Cluster } from './cluster.ts';

const NODES_AT_ONCE = 8;
const PATIENCE_MS = 10_000;
/** A kubelet measures its volumes about once a minute, so asking sooner tells nothing new. */
const FRESH_MS = 60_000;

type Answer = ReturnType<typeof statsInSummary> | 'forbidden' | 'denied-to-all' | 'no-answer';

function answerOf(error: unknown): Answer {
  if (!hasStatus(error, 403)) return 'no-answer';
  return error.message.includes('GKE Warden') ? 'denied-to-all' : 'forbidden';
}
const answers = new WeakMap<Cluster, Map<string, { at: number; answer: Promise<Answer> }>>();

function ask(cluster: Cluster, node: string): Promise<Answer> {
  const known = answers.get(cluster) ?? new Map<string, { at: number; answer: Promise<Answer> }>();
  answers.set(cluster, known);
  const earlier = known.get(node);
  if (earlier && Date.now() - earlier.at < FRESH_MS) return earlier.answer;
  const answer = cluster
    .with({ retryForMs: 0, signal: AbortSignal.timeout(PATIENCE_MS) })
    .kubeletSummary(node)
    .then(statsInSummary, answerOf);
  known.set(node, { at: Date.now(), answer });
  return answer;
}

/** Asks the kubelet of each node that has one of the pods. A node that is known not to be Ready is not asked. */
export async function readVolumeStats(
  cluster: Cluster,
  pods: Pod[],
  nodes: Node[] = [],
): Promise<ReportedStats> {
  const down = new Set(nodes.filter((node) => !isReady(node)).map(({ metadata }) => metadata.name));
  const stats: ReportedStats = { claims: new Map(), unread: new Map() };
  await pLimit(NODES_AT_ONCE).map(new Set(pods.flatMap(({ spec }) => spec.nodeName ?? [])), async (node) => {
    const answer = down.has(node) ? 'no-answer' : await ask(cluster, node);
    if (answer === 'denied-to-all' || (answer === 'forbidden' && nodes.some(isAutopilot)))
      stats.isDeniedToAll = true;
    if (typeof answer === 'string') stats.unread.set(node, answer === 'no-answer' ? answer : 'forbidden');
    else for (const [claim, reported] of answer) stats.claims.set(claim, reported);
  });
  return stats;
}

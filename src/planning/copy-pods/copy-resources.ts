import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { isAutopilot } from '../../kube/objects/platforms.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { UsageError } from '../../lib/errors.ts';
import { textAt } from '../../lib/json.ts';

export const RESOURCES = ['cpu', 'memory', 'ephemeral-storage'] as const;
type Resource = (typeof RESOURCES)[number];
type Resources = Partial<Record<'requests' | 'limits', Partial<Record<Resource, string>>>>;

/**
 * A limit is set only if the namespace requires one or would apply a default. The copy's memory use grows with the
 * largest folder and the number of hard links, and its scratch space with the number of files.
 */
const WANTED: Record<Resource, { request: string; limit: string; leastLimit: string }> = {
  cpu: { request: '100m', limit: '2', leastLimit: '500m' },
  memory: { request: '128Mi', limit: '4Gi', leastLimit: '1Gi' },
  'ephemeral-storage': { request: '0', limit: '20Gi', leastLimit: '1Gi' },
};

/** Autopilot makes the request of scratch space its limit, and sets 1Gi if there is none. */
const AUTOPILOT_SCRATCH = '4Gi';

/** Parses `--copy-resources`. A name without `requests.` or `limits.` sets both. */
export function parseResources(text: string): Resources {
  const parsed: Required<Resources> = { requests: {}, limits: {} };
  for (const entry of text.split(',')) {
    const [, field, name, amount = ''] =
      /^\s*(?:(requests|limits)\.)?([\w-]+)\s*=\s*(\S+)\s*$/.exec(entry) ?? [];
    const resource = RESOURCES.find((one) => one === name);
    const least = resource === 'cpu' ? 0.001 : quantity('1M');
    if (!resource || !(quantity(amount) >= least && Number.isSafeInteger(Math.ceil(quantity(amount)))))
      throw new UsageError(
        `--copy-resources has ${JSON.stringify(entry)}, which is not an amount of ${RESOURCES.join(', ')}.`,
        ['Write it like cpu=500m,memory=2Gi or requests.cpu=1,limits.memory=8Gi.'],
      );
    if (field !== 'limits') parsed.requests[resource] = amount;
    if (field !== 'requests') parsed.limits[resource] = amount;
  }
  const inverted = RESOURCES.find(
    (one) => quantity(parsed.requests[one]) > quantity(parsed.limits[one] ?? '1E'),
  );
  if (inverted)
    throw new UsageError(`--copy-resources requests more ${inverted} than its limit.`, ['Raise the limit.']);
  return parsed;
}

/** What the namespace's LimitRanges and quotas allow each of this many pods. */
function boundsOf(state: ClusterState, resource: Resource, pods: number) {
  const ranges = all(state, 'LimitRange')
    .flatMap(({ spec }) => spec.limits)
    .filter(({ type }) => type === 'Container' || type === 'Pod');
  const ofRanges = (field: string): number[] =>
    ranges.flatMap((range) => textAt(range, [field, resource]) ?? []).map(quantity);
  const roomFor = (...names: string[]): number[] =>
    all(state, 'ResourceQuota').flatMap(({ spec, status }) =>
      names
        .filter((one) => spec.hard?.[one])
        .map((one) => (quantity(spec.hard?.[one]) - quantity(status?.used?.[one])) / pods),
    );
  const max = ofRanges('max');
  const ratios = ofRanges('maxLimitRequestRatio');
  const room = roomFor(`limits.${resource}`);
  const requestRoom = roomFor(resource, `requests.${resource}`);
  // Ignore a quota that is already full. The `quota` check reports it.
  const isRoom = (amount: number): boolean => amount > 0;
  return {
    min: Math.max(0, ...ofRanges('min')),
    max: Math.min(...max, ...room.filter(isRoom)),
    maxRequest: Math.min(...requestRoom.filter(isRoom)),
    ratio: Math.min(...ratios),
    byDefault: Math.max(0, ...ofRanges('default')),
    needsLimit: [...max, ...ratios, ...room, ...ofRanges('default')].length > 0,
    needsRequest: [...requestRoom, ...ofRanges('min')].length > 0,
  };
}

function written(resource: Resource, amount: number): string {
  if (resource === 'cpu') return `${Math.round(amount * 1000)}m`;
  return amount % 2 ** 20 === 0 ? `${amount / 2 ** 20}Mi` : `${amount}`;
}

function amountsOf(
  state: ClusterState,
  resource: Resource,
  pods: number,
  asked: Resources,
): { request?: string; limit?: string } {
  const { min, max, maxRequest, ratio, byDefault, needsLimit, needsRequest } = boundsOf(
    state,
    resource,
    pods,
  );
  const askedRequest = asked.requests?.[resource];
  const askedLimit = asked.limits?.[resource];
  const wanted =
    resource === 'ephemeral-storage' && all(state, 'Node').some(isAutopilot)
      ? { ...WANTED[resource], request: AUTOPILOT_SCRATCH }
      : WANTED[resource];
  const whole = (round: (value: number) => number, amount: number): number =>
    resource === 'cpu' ? round(Number((amount * 1000).toFixed(6))) / 1000 : round(amount);
  const leastRequest = Math.max(
    min,
    askedRequest ? quantity(askedRequest) : Math.min(quantity(wanted.request), maxRequest),
  );
  // With a maxLimitRequestRatio, a higher limit needs a higher request, which a busy node may not have room for.
  const withinRatio = Math.max(quantity(wanted.leastLimit), leastRequest * ratio || 0);
  const generous = Math.min(
    Math.max(quantity(wanted.limit), byDefault),
    Number.isFinite(ratio) ? withinRatio : Infinity,
    maxRequest * ratio,
  );
  const limit = askedLimit
    ? quantity(askedLimit)
    : whole(Math.floor, Math.max(min, Math.min(max, Math.max(generous, leastRequest))));
  const hasLimit = needsLimit || askedLimit !== undefined;
  const request = hasLimit
    ? Math.min(limit, whole(Math.ceil, Math.max(leastRequest, limit / ratio)))
    : whole(Math.floor, leastRequest);
  return {
    request:
      askedRequest ?? (request > 0 || hasLimit || needsRequest ? written(resource, request) : undefined),
    limit: askedLimit ?? (needsLimit ? written(resource, limit) : undefined),
  };
}

/** The resources of a copy pod: those that were asked for, and otherwise ones that the namespace admits. */
export function copyResources(state: ClusterState, podsAtOnce: number, asked: Resources = {}): Resources {
  const resources: Resources = {};
  for (const resource of RESOURCES) {
    const { request, limit } = amountsOf(state, resource, podsAtOnce, asked);
    if (request) (resources.requests ??= {})[resource] = request;
    if (limit) (resources.limits ??= {})[resource] = limit;
  }
  return resources;
}

import { Screen } from '../../cli/views/screen.ts';
import { NONE, fittedTable } from '../../cli/views/text.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { usesClaim } from '../../kube/objects/workloads.ts';
import { isAtRisk, type ClaimForecast, type Fate, type Forecast } from './forecast.ts';

/** One claim, as `-o json` has it. */
export interface ClaimRow {
  namespace: string;
  claim: string;
  volume?: string;
  policy?: string;
  workloads: string[];
  fate: Fate;
  /** Present if the apply is rejected: the fate once that has been forced, or got out of the way. */
  eventually?: Fate;
  atRisk: boolean;
  /** The workload and the claim that take the place of today's. */
  newWorkload?: string;
  newClaim?: string;
  newSize?: string;
}

function rowOf({ release }: Forecast, forecast: ClaimForecast): ClaimRow {
  const { claim, volume, fate, eventual, successions, newSize } = forecast;
  const changed = successions.find(({ old, heir, isBlank }) => isBlank || kindName(old) !== kindName(heir));
  return {
    namespace: release.state.namespace,
    claim: kindName(claim),
    volume: claim.spec.volumeName && `pv/${claim.spec.volumeName}`,
    policy: volume && policyOf(volume),
    workloads: release.workloads.filter((one) => usesClaim(one, claim.metadata.name)).map(kindName),
    fate,
    eventually: fate === eventual ? undefined : eventual,
    atRisk: isAtRisk(forecast),
    newWorkload: changed && kindName(changed.heir),
    newClaim: changed?.instead && `pvc/${changed.instead}`,
    newSize,
  };
}

export function rowsOf(forecasts: Forecast[]): ClaimRow[] {
  return forecasts.flatMap((forecast) => forecast.claims.map((claim) => rowOf(forecast, claim)));
}

function describe({ fate, eventually, newSize }: ClaimRow): string {
  const words: Record<Fate, string> = {
    kept: 'kept',
    grown: `grown to ${newSize}`,
    unused: 'unused, disk kept',
    hidden: 'hidden by a mount',
    idle: 'idle, workload blank',
    destroyed: 'disk destroyed',
    rejected: 'apply rejected',
  };
  return eventually && eventually !== 'kept' ? `${words[fate]}, then ${words[eventually]}` : words[fate];
}

/** `title` heads the column of fates. */
export function fatesView(screen: Screen, rows: ClaimRow[], title: string): string[] {
  if (rows.length === 0) return [];
  const cells = rows.map((row) => [
    row.namespace,
    row.claim,
    row.workloads[0] ?? NONE,
    row.policy ?? '<unknown>',
    describe(row),
  ]);
  const from = new Set(rows.map(({ namespace }) => namespace)).size > 1 ? 0 : 1;
  const shown = [['NAMESPACE', 'CLAIM', 'WORKLOAD', 'POLICY', title], ...cells].map((row) => row.slice(from));
  const { lines } = fittedTable(shown, screen.width, ['POLICY', 'WORKLOAD']);
  return lines.map((line, index) => (rows[index - 1]?.atRisk ? screen.style('red', line) : line));
}

// A forecast as findings, each with the way to make its change safe.
import { type Ref, sameRef, refOf, kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import type { Workload, KubeObject, Claim } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { isWorkload, isRunning, usesClaim } from '../../kube/objects/workloads.ts';
import { type Finding, error, warning } from '../../lib/findings.ts';
import { canonical } from '../../lib/json.ts';
import { type Advice, mentioning, shell, isCommand, withArgs } from '../../lib/shell.ts';
import { nameSource } from '../../storage/owners/marks.ts';
import { type ClaimForecast, type Forecast, type Succession, isAtRisk } from './forecast.ts';
import type { Rejection } from './rejections.ts';

/** What the command that shows the findings is going to do, and how it is told to do more. */
export interface Remedies {
  /** The workloads that it migrates. */
  migrated: Ref[];
  /** Whether the user has named those. */
  names?: boolean;
  /** The values of `--leave`. Absent for a command without that flag. */
  leave?: string[];
  /** Whether it protects the claims first. */
  protects?: boolean;
  /** How to migrate a workload that it does not, if one command can. */
  migrate?: (workload: Workload, flags?: string[]) => Advice[];
}

export function isAmong(workload: KubeObject, some: Ref[] = []): boolean {
  return some.some((one) => sameRef(one, refOf(workload)));
}

/** Whether `migrate` can take the claim to its place in the heir. */
function canBeMigrated({ old, heir, isGuess, hasBegun, instead }: Succession): boolean {
  return isWorkload(old) && isWorkload(heir) && !isGuess && !hasBegun && instead !== undefined;
}

/** A migration points a CronJob at the claim's new name, so one that the new version points there too loses nothing. */
function followsMigration({ old, instead }: Succession, all: Succession[]): boolean {
  return old.kind === 'CronJob' && all.some((other) => canBeMigrated(other) && other.instead === instead);
}

/** The live workloads that cannot become their new version by an ordinary update. */
export function needMigration({ release, claims, rejections }: Forecast): Workload[] {
  const successions = claims.flatMap((one) => one.successions);
  const changed = release.workloads.filter((old) => {
    const heir = release.heirOf(old);
    const isReplaced = heir && kindName(heir) !== kindName(old);
    const own = successions.filter((one) => one.old === old);
    return isWorkload(old) && own.some((one) => canBeMigrated(one) || (isReplaced && !one.isBlank));
  });
  for (const { curedBy } of rejections)
    if (!curedBy.some((one) => changed.includes(one))) changed.push(...curedBy.slice(0, 1));
  return changed;
}

const DELETIONS: Record<NonNullable<ClaimForecast['deletedBy']>, string> = {
  pruning: 'deletes it',
  namespace: 'deletes its namespace',
  owner: 'deletes its owner, which deletes it',
  scaling: 'removes its replica, which deletes it',
  hook: 'has it as a hook, which Helm deletes and creates again',
  replacement: 'can be applied only by deleting it, or the workload that owns it',
};

/** Follows one of `DELETIONS`. A volume that could not be read may be Retain after all. */
function andItsDisk({ volume, eventual }: ClaimForecast): string {
  if (eventual !== 'destroyed') return '';
  return volume ? ' and its disk' : ' and, unless it is Retain, its disk';
}

class Findings {
  private readonly change: string;

  constructor(
    private readonly forecast: Forecast,
    private readonly remedies: Remedies,
  ) {
    const [source] = forecast.release.sources;
    this.change = source ? `The new version of ${nameSource(source)}` : 'The new version';
  }

  private isMigrated(object: KubeObject): boolean {
    return isAmong(object, this.remedies.migrated);
  }

  /** `old` is given if all of its claims share one fate. */
  private leaveFlag(claim: Claim, old?: Workload): string | undefined {
    const { leave, names } = this.remedies;
    return leave && mentioning`--leave ${kindName(old && isWorkload(old) && !names ? old : claim)}`;
  }

  private cure(claim: Claim, succession: Succession): Advice[] {
    const { old, heir, instead, isGuess } = succession;
    const guesses =
      isGuess && isWorkload(old) ? this.forecast.release.possibleHeirsOf(old).filter(isWorkload) : [];
    const becomes = ['--becomes', `${kindName(old)}=${guesses.length > 1 ? 'NAME' : heir.metadata.name}`];
    const { names, migrate } = this.remedies;
    const condition = `If ${guesses.map(kindName).join(' or ')} can run on this data`;
    if (guesses.length > 0 && migrate && !names)
      return [`${condition}:`, ...migrate(old, becomes).filter(isCommand)];
    if (guesses.length > 0)
      return [`${condition}, pass ${mentioning`${becomes}`}${names ? ', and name no workload' : ''}.`];
    if (canBeMigrated(succession))
      return migrate?.(old) ?? [`If its data is needed, migrate ${kindName(old)} too before you upgrade.`];
    if (!instead) return ['Render the new version with values that keep it.'];
    const rename = shell`kubectl storage rename ${kindName(claim)} ${instead} -n ${claim.metadata.namespace ?? ''}`;
    if (succession.hasBegun)
      return [
        `A failed upgrade has started it on pvc/${instead} already. To put the old data there, keeping both volumes:`,
        withArgs(rename, '--replace'),
      ];
    return ['To give it the name that the new version has:', rename];
  }

  private blanking(forecast: ClaimForecast, succession: Succession): Finding {
    const { claim, deletedBy } = forecast;
    const { old, heir, isGuess } = succession;
    const deletes = deletedBy ? `${DELETIONS[deletedBy]}${andItsDisk(forecast)}, and ` : '';
    const instead = `, ${isGuess ? 'perhaps ' : ''}in place of ${kindName(old)},`;
    const heirs = isGuess ? this.forecast.release.possibleHeirsOf(old) : [heir];
    const starts = `${heirs.map(kindName).join(' and ')}${kindName(heir) === kindName(old) ? '' : instead}`;
    const message = `${this.change} ${deletes}starts ${starts} without its data.`;
    const leave = this.leaveFlag(claim, isGuess ? old : undefined);
    const fix = [
      ...this.cure(claim, succession),
      leave ? `If its data is not needed there, pass ${leave}.` : '',
    ];
    return error('upgrade-loses-claim', kindName(claim), message, fix);
  }

  private deletion(forecast: ClaimForecast): Finding[] {
    const { claim, deletedBy, eventual } = forecast;
    const isHarmless =
      eventual !== 'destroyed' &&
      !(eventual === 'idle' && deletedBy !== 'scaling' && this.forecast.release.mounts(claim));
    if (!deletedBy || deletedBy === 'replacement' || isHarmless) return [];
    const isStoppable = deletedBy !== 'hook' && deletedBy !== 'namespace';
    if (isStoppable && this.remedies.protects) return [];
    const retain = shell`kubectl storage retain ${kubectlArgs(claim)}`;
    const fix = {
      hook: ['Pass --no-hooks to Helm, or take the hook annotations off the claim in the chart.'],
      namespace: ['Keep the namespace in the manifests. To keep at least the disk:', retain],
      other: ['To keep its disk:', retain],
    }[isStoppable ? 'other' : deletedBy];
    const message = `${this.change} ${DELETIONS[deletedBy]}${andItsDisk(forecast)}.`;
    return [error('upgrade-loses-claim', kindName(claim), message, fix)];
  }

  private mounts({ claim }: ClaimForecast, successions: Succession[]): Finding[] {
    return successions.flatMap(({ old, heir, mount }) => {
      if (!mount) return [];
      const message = `In ${kindName(heir)}: ${mount.what}`;
      const fix = 'Compare mountPath and subPath in the two versions.';
      if (mount.hides) {
        const leave = this.leaveFlag(claim);
        return error('upgrade-hides-data', kindName(claim), message, [
          'Render the new version with the old mounts, or put the files where it will look for them.',
          leave
            ? `If you have done that, or those files are not needed, pass ${leave}. The claim stays mounted.`
            : '',
        ]);
      }
      return this.isMigrated(old) ? [] : warning('mount-changes', kindName(claim), message, fix);
    });
  }

  /** A new workload starts before an old one is deleted, which a rollout within one workload would not allow. */
  private overlaps({ claim }: ClaimForecast): Finding[] {
    const { release } = this.forecast;
    const hasIt = (one: Workload): boolean => isWorkload(one) && usesClaim(one, claim.metadata.name);
    const old = release.workloads.find((one) => hasIt(one) && isRunning(one) && !release.newVersionOf(one));
    const fresh = release.newWorkloads.find(
      (one) => hasIt(one) && !release.workloads.some((live) => kindName(live) === kindName(one)),
    );
    if (!old || !fresh || isShared(claim) || this.isMigrated(old)) return [];
    const message = `${kindName(fresh)} will start on it while ${kindName(old)} still runs. On one node, both can write to it.`;
    const becomes = ['--becomes', `${kindName(old)}=${fresh.metadata.name}`];
    const fix =
      this.remedies.migrate?.(old, release.heirOf(old) ? [] : becomes) ??
      `If it replaces ${kindName(old)}, pass ${mentioning`${becomes}`}.`;
    return [warning('upgrade-overlaps', kindName(claim), message, fix)];
  }

  ofClaim(forecast: ClaimForecast): Finding[] {
    const { claim, successions, eventual } = forecast;
    const needed = this.remedies.leave?.includes(kindName(claim)) ? [] : successions;
    const isTaken = successions.some(({ old }) => this.isMigrated(old));
    const blanked = needed
      .filter(({ old, isBlank, hasBegun }) => isBlank && (hasBegun ?? !this.isMigrated(old)))
      .filter((one) => !followsMigration(one, successions));
    const lost =
      blanked.length > 0 || isTaken
        ? blanked.map((one) => this.blanking(forecast, one))
        : this.deletion(forecast);
    const isLeft = eventual === 'unused' || (isAtRisk(forecast) && successions.length === 0);
    const message =
      'No workload of the new version uses it. Its disk is kept, and paid for, until you delete it.';
    const unused = isLeft && !this.forecast.release.mounts(claim) && !forecast.rejection && lost.length === 0;
    return [
      ...lost,
      ...this.mounts(forecast, needed),
      ...this.overlaps(forecast),
      ...(unused ? [warning('claim-left-unused', kindName(claim), message)] : []),
    ];
  }

  private wayPast({ live, fix, curedBy: [first] }: Rejection): Advice[] {
    if (first)
      return this.remedies.migrate?.(first) ?? [`Migrate ${kindName(first)} too before you upgrade.`];
    const removal = shell`kubectl delete ${kubectlArgs(live)}`;
    return fix ?? ['It holds no data. To have the upgrade create it again, first:', removal];
  }

  ofRejection(rejection: Rejection): Finding[] {
    const { live, cause, curedBy, isForced } = rejection;
    if (curedBy.some((one) => this.isMigrated(one)) || this.isMigrated(live)) return [];
    const fix = this.wayPast(rejection);
    const message = isForced ? `${cause} Its source would then delete it and create it again.` : cause;
    const isRisky = this.forecast.claims.some(
      (one) => one.rejection === rejection && one.deletedBy === 'replacement',
    );
    const report = isRisky ? error : warning;
    return [
      report(
        'upgrade-rejected',
        kindName(live),
        isRisky ? `${message} Deleting it would take its data away.` : message,
        fix,
      ),
    ];
  }
}

export function findingsOf(forecast: Forecast, remedies: Remedies): Finding[] {
  const findings = new Findings(forecast, remedies);
  return [
    ...forecast.claims.flatMap((claim) => findings.ofClaim(claim)),
    ...forecast.rejections.flatMap((rejection) => findings.ofRejection(rejection)),
  ];
}

/** One piece of advice mends many findings, and is printed under the last of them. */
export function withAdviceOnce(findings: Finding[]): Finding[] {
  const last = new Map(findings.map((finding) => [canonical(finding.fix), finding]));
  return findings.map((finding) =>
    last.get(canonical(finding.fix)) === finding ? finding : { ...finding, fix: [] },
  );
}

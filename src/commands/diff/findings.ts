// A forecast as findings, each with the way to make its change safe.
import { type Ref, sameRef, refOf, kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import type { Workload, KubeObject, Claim } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { isWorkload, isRunning } from '../../kube/objects/workloads.ts';
import { type Finding, error, warning } from '../../lib/findings.ts';
import { type Advice, mentioning, shell } from '../../lib/shell.ts';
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
  migrate?: (workload: Workload) => Advice[];
}

export function isAmong(workload: KubeObject, some: Ref[] = []): boolean {
  return some.some((one) => sameRef(one, refOf(workload)));
}

/** Whether `migrate` can take the claim to its place in the heir. */
export function canBeMigrated({ old, heir, isGuess, instead }: Succession): boolean {
  return isWorkload(old) && isWorkload(heir) && !isGuess && instead !== undefined;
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
  owner: 'deletes the workload that owns it',
  scaling: 'removes its replica, which deletes it',
  hook: 'has it as a hook, which Helm deletes and creates again',
  replacement: 'can be applied only by deleting it, or the workload that owns it',
};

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

  private orLeave(claim: Claim): string {
    const leave = mentioning`--leave ${kindName(claim)}`;
    return this.remedies.leave ? `If its data is not needed there, pass ${leave}.` : '';
  }

  private cure(claim: Claim, succession: Succession): Advice[] {
    const { old, heir, instead, isGuess } = succession;
    const guesses =
      isGuess && isWorkload(old) ? this.forecast.release.possibleHeirsOf(old).filter(isWorkload) : [];
    const becomes = mentioning`--becomes ${`${kindName(old)}=${guesses.length > 1 ? 'NAME' : heir.metadata.name}`}`;
    const andNoName = this.remedies.names ? ', and name no workload' : '';
    if (guesses.length > 0)
      return [`If ${guesses.map(kindName).join(' or ')} can run on this data, pass ${becomes}${andNoName}.`];
    if (canBeMigrated(succession))
      return (
        this.remedies.migrate?.(old) ?? [
          `If its data is needed, migrate ${kindName(old)} too before you upgrade.`,
        ]
      );
    if (!instead) return ['Render the new version with values that keep it.'];
    const rename = shell`kubectl storage rename ${kindName(claim)} ${instead} -n ${claim.metadata.namespace ?? ''}`;
    return ['To give it the name that the new version has:', rename];
  }

  private blanking({ claim, volume, deletedBy, eventual }: ClaimForecast, succession: Succession): Finding {
    const { old, heir, isGuess } = succession;
    const disk = eventual === 'destroyed' ? ` and${volume ? '' : ', unless it is Retain,'} its disk` : '';
    const deletes = deletedBy ? `${DELETIONS[deletedBy]}${disk}, and ` : '';
    const instead = `, ${isGuess ? 'perhaps ' : ''}in place of ${kindName(old)},`;
    const heirs = isGuess ? this.forecast.release.possibleHeirsOf(old) : [heir];
    const starts = `${heirs.map(kindName).join(' and ')}${kindName(heir) === kindName(old) ? '' : instead}`;
    const message = `${this.change} ${deletes}starts ${starts} without its data.`;
    return error('upgrade-loses-claim', kindName(claim), message, [
      ...this.cure(claim, succession),
      this.orLeave(claim),
    ]);
  }

  private deletion(forecast: ClaimForecast): Finding[] {
    const { claim, volume, deletedBy, eventual } = forecast;
    const isHarmless =
      eventual !== 'destroyed' && !(eventual === 'idle' && this.forecast.release.mounts(claim));
    if (!deletedBy || deletedBy === 'replacement' || isHarmless) return [];
    const isStoppable = deletedBy !== 'hook' && deletedBy !== 'namespace';
    if (isStoppable && this.remedies.protects) return [];
    const disk = eventual === 'destroyed' ? ` and${volume ? '' : ', unless it is Retain,'} its disk` : '';
    const retain = shell`kubectl storage retain ${kubectlArgs(claim)}`;
    const fix = {
      hook: ['Pass --no-hooks to Helm, or take the hook annotations off the claim in the chart.'],
      namespace: ['Keep the namespace in the manifests. To keep at least the disk:', retain],
      other: ['If these are only a part of the manifests, pass all of them. To keep its disk:', retain],
    }[isStoppable ? 'other' : deletedBy];
    return [
      error('upgrade-loses-claim', kindName(claim), `${this.change} ${DELETIONS[deletedBy]}${disk}.`, fix),
    ];
  }

  private mounts({ claim }: ClaimForecast, successions: Succession[]): Finding[] {
    return successions.flatMap(({ old, heir, mount }) => {
      if (!mount) return [];
      const message = `In ${kindName(heir)}: ${mount.what}`;
      const fix = 'Compare mountPath and subPath in the two versions.';
      if (mount.hides) {
        const keep = 'Render the new version with the old mounts, or move the files first.';
        return error('upgrade-hides-data', kindName(claim), message, [keep, this.orLeave(claim)]);
      }
      return this.isMigrated(old) ? [] : warning('mount-changes', kindName(claim), message, fix);
    });
  }

  /** The new workload starts before the old one is deleted, which a rollout within one workload would not allow. */
  private overlaps({ claim }: ClaimForecast, successions: Succession[]): Finding[] {
    return successions
      .filter(
        ({ old, heir, isBlank }) => !isBlank && kindName(old) !== kindName(heir) && !this.isMigrated(old),
      )
      .filter(({ old }) => !isShared(claim) && isRunning(old))
      .map(({ old, heir }) => {
        const message = `${kindName(heir)} will start on it while ${kindName(old)} still runs. On one node, both can write to it.`;
        return warning('upgrade-overlaps', kindName(claim), message, this.remedies.migrate?.(old));
      });
  }

  ofClaim(forecast: ClaimForecast): Finding[] {
    const { claim, successions, eventual } = forecast;
    const needed = this.remedies.leave?.includes(kindName(claim)) ? [] : successions;
    const isTaken = successions.some(({ old }) => this.isMigrated(old));
    const blanked = needed.filter(({ old, isBlank }) => isBlank && !this.isMigrated(old));
    const lost =
      blanked.length > 0
        ? blanked.map((one) => this.blanking(forecast, one))
        : isTaken
          ? []
          : this.deletion(forecast);
    const isLeft = eventual === 'unused' || (isAtRisk(forecast) && successions.length === 0);
    const message =
      'No workload of the new version uses it. Its disk is kept, and paid for, until you delete it.';
    const unused = isLeft && !this.forecast.release.mounts(claim) && !forecast.rejection && lost.length === 0;
    return [
      ...lost,
      ...this.mounts(forecast, needed),
      ...this.overlaps(forecast, successions),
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

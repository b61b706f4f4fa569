// A forecast as findings, each with the way to make its change safe.
import { type Ref, sameRef, refOf, kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { serviceSelects } from '../../kube/objects/selectors.ts';
import type { Workload, KubeObject, Claim } from '../../kube/objects/types.ts';
import { classOfClaim, requestOf, isShared } from '../../kube/objects/volumes.ts';
import { isWorkload, isRunning } from '../../kube/objects/workloads.ts';
import { type Finding, error, warning } from '../../lib/findings.ts';
import { type Advice, mentioning, shell } from '../../lib/shell.ts';
import { nameSource } from '../../storage/owners/marks.ts';
import { hasKind } from '../../yaml/shapes.ts';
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
  const leadsTo = (service: KubeObject, workload: Workload): boolean =>
    hasKind(service, 'Service') && serviceSelects(service, workload.spec.template.metadata?.labels);
  // One workload is enough to replace a Service, and one that is migrated anyway costs no more.
  const changed = release.workloads.filter((old) => {
    const heir = release.heirOf(old);
    const isReplaced = heir && kindName(heir) !== kindName(old);
    const own = successions.filter((one) => one.old === old);
    const needsIt = own.some((one) => canBeMigrated(one) || (isReplaced && !one.isBlank));
    return isWorkload(old) && (needsIt || rejections.some(({ live }) => live === old));
  });
  const behindServices = rejections.flatMap(({ wanted }) => {
    const behind = release.workloads.filter((old) => {
      const heir = release.heirOf(old);
      return isWorkload(old) && heir && leadsTo(wanted, heir);
    });
    return behind.some((one) => changed.includes(one)) ? [] : behind.slice(0, 1);
  });
  return [...new Set([...changed, ...behindServices])];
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
    const becomes = mentioning`--becomes ${`${kindName(old)}=${heir.metadata.name}`}`;
    if (isGuess && isWorkload(old) && isWorkload(heir))
      return [
        `If ${kindName(heir)} can run on this data, pass ${becomes}${this.remedies.names ? ', and name no workload' : ''}.`,
      ];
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
    const starts = `${kindName(heir)}${kindName(heir) === kindName(old) ? '' : instead}`;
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

  private wayPast({ live, wanted, fields }: Rejection): Advice[] | undefined {
    if (hasKind(live, 'PersistentVolumeClaim')) return howToMatchClaim(live, wanted as Claim, fields);
    const { release } = this.forecast;
    const isBehind = (old: Workload): boolean =>
      hasKind(wanted, 'Service') &&
      serviceSelects(wanted, release.heirOf(old)?.spec.template.metadata?.labels);
    const workloads = release.workloads.filter((one) => isWorkload(one) && (one === live || isBehind(one)));
    if (workloads.some((one) => this.isMigrated(one))) return undefined;
    const [first] = needMigration(this.forecast).filter((one) => workloads.includes(one));
    if (first)
      return this.remedies.migrate?.(first) ?? [`Migrate ${kindName(first)} too before you upgrade.`];
    return [
      'It holds no data. To have the upgrade create it again, first:',
      shell`kubectl delete ${kubectlArgs(live)}`,
    ];
  }

  ofRejection(rejection: Rejection): Finding[] {
    const { live, fields, isForced } = rejection;
    const fix = this.wayPast(rejection);
    if (!fix) return [];
    const outcome = isForced
      ? 'its source will delete it and create it again'
      : 'the update will be rejected';
    const message = `Its ${fields.join(', ')} cannot be changed, so ${outcome}.`;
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

/** A claim gets another class, access mode or smaller size only by a copy to a new volume. */
function howToMatchClaim(live: Claim, wanted: Claim, fields: string[]): Advice[] {
  const [className, modes = []] = [classOfClaim(wanted), wanted.spec.accessModes];
  const flags: Record<string, string[] | undefined> = {
    storageClassName: className ? ['--class', className] : undefined,
    size: ['--size', requestOf(wanted)],
    accessModes: modes.length === 1 ? ['--access-mode', ...modes] : undefined,
  };
  const keep = `give it the ${fields.join(', ')} that it has now`;
  if (!fields.every((field) => flags[field])) return [`In the new version, ${keep}.`];
  const move = shell`kubectl storage move ${kubectlArgs(live)} ${fields.flatMap((field) => flags[field] ?? [])}`;
  return [`Either ${keep}, or first copy it to a volume such as the new version asks for:`, move];
}

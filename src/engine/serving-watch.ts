import type { Cluster } from '../kube/client/cluster.ts';
import { claimsOf, isUp } from '../kube/objects/pods.ts';
import type { Claim, Pod } from '../kube/objects/types.ts';
import type { JournalLock } from './journal/lock.ts';
import { Failure } from '../lib/errors.ts';
import { newBindings } from './plan/outcome.ts';
import { isBefore } from './plan/plan.ts';

/** Notes in the journal that a pod has been Ready on a new volume, which may from then on hold acknowledged writes. */
export class ServingWatch {
  /** Whether this run was the first to see the application serve on a new volume. */
  private isNews = false;
  private volumes = new Map<string, string>();
  private names: unknown = null;

  constructor(
    private readonly cluster: Cluster,
    private readonly lock: JournalLock,
  ) {}

  start(): void {
    if (this.lock.progress.served || newBindings(this.lock.plan).length === 0) return;
    const pods = this.cluster.informer('Pod', this.lock.planned.namespace);
    const claims = this.cluster.informer('PersistentVolumeClaim', this.lock.planned.namespace);
    const isOnNewVolume = (claim: string): boolean => {
      const volume = this.newVolumes().get(claim);
      return volume !== undefined && claims.find(claim)?.spec.volumeName === volume;
    };
    const serves = (pod: Pod): boolean =>
      (isUp(pod) || pod.status?.phase === 'Succeeded') && claimsOf(pod.spec).some(isOnNewVolume);
    let { streak } = pods;
    const onPod = (pod: Pod): void => this.note(serves(pod));
    const onChange = (): void => {
      // With events lost, a pod may have come and gone unseen.
      this.note(pods.streak !== streak && [...this.newVolumes().keys()].some(isOnNewVolume));
      streak = pods.streak;
    };
    // The watch of the claims may lag behind that of the pods.
    const onClaim = ({ metadata }: Claim): void =>
      this.note(isOnNewVolume(metadata.name) && pods.items.some(serves));
    pods.on('seen', onPod).on('change', onChange);
    claims.on('seen', onClaim);
    this.cluster.whenDoneWatching(() => {
      pods.off('seen', onPod).off('change', onChange);
      claims.off('seen', onClaim);
    });
  }

  /**
   * Stops a rollback if the application has served on its new volume since the rollback was planned. Going on would
   * leave those writes behind without the user's consent.
   */
  holdRollback(): void {
    const { progress } = this.lock;
    if (!this.isNews || progress.discardsWrites) return;
    // No claim has been swapped back yet, so cancel the rollback. A resume then goes forward and restarts what was
    // stopped.
    if (isBefore(progress.undoReached ?? 'prepare', 'swap')) {
      delete progress.undoReached;
      delete progress.deferred;
      if (isBefore('start', progress.reached ?? 'prepare')) progress.reached = 'start';
    }
    throw new Failure(
      'The application has just become Ready on its new volume, so the rollback goes no further.',
    );
  }

  /**
   * The new volume of each claim. Recomputed when `names` changes, since a volume gets its real name only once it is
   * provisioned.
   */
  private newVolumes(): Map<string, string> {
    const { progress, planned } = this.lock;
    if (this.names !== progress.names) {
      const own = newBindings(this.lock.plan).filter(({ claim }) => claim.namespace === planned.namespace);
      this.volumes = new Map(own.map(({ claim, volume }) => [claim.name, volume]));
      this.names = progress.names;
    }
    return this.volumes;
  }

  private note(hasServed: boolean): void {
    if (!hasServed || this.lock.progress.served) return;
    this.lock.progress.served = true;
    this.isNews = true;
    this.lock.saveSoon();
  }
}

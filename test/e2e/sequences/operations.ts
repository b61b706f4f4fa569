import { journalsOf } from '../support/expectations.ts';

/** Follows the journals, and changes what is expected of the application as each operation ends. */
export class Operations {
  /** Oldest first: a command's plan from commands.ts, with its `journal`, `uid` and `state`. */
  all = [];
  wasPruned = false;
  wasAbandoned = false;

  constructor(lab, app) {
    Object.assign(this, { lab, app });
  }

  get open() {
    return this.all.find(({ state }) => state === 'open');
  }

  /** Those that can be rolled back. */
  get standing() {
    return this.all.filter(({ state, line, isFinal }) => state === 'completed' && line && !isFinal);
  }

  /** Whether some change to the application is in no record that can be rolled back. */
  get hasGaps() {
    return this.wasPruned || this.wasAbandoned;
  }

  /** A new journal belongs to `plan`. Without one, it is of a command that `abandon` has advised. */
  async update(plan) {
    const journals = await journalsOf(this.lab);
    const uids = journals.map(({ configMap }) => configMap.metadata.uid);
    this.wasPruned ||= this.standing.some(({ uid }) => !uids.includes(uid));
    // A run that died before it had saved its plan is resumed in a new journal.
    if (this.open && !uids.includes(this.open.uid)) plan ??= Object.assign(this.open, { state: undefined });
    this.all = this.all.filter(({ uid }) => uids.includes(uid));
    for (const [index, { name, state }] of journals.entries()) {
      let operation = this.all.find(({ uid }) => uid === uids[index]);
      if (!operation)
        this.all.push((operation = Object.assign(plan ?? {}, { journal: name, uid: uids[index] })));
      if (operation.state !== state) this.enter(operation, state);
    }
  }

  enter(operation, state) {
    const { app } = this;
    const { mostReplicasBack = Infinity, hasCompleted } = operation;
    operation.state = state;
    if (state === 'completed') {
      operation.hasCompleted = true;
    } else if (state === 'rolled-back' && hasCompleted) {
      // A Deployment that was migrated while stopped may come back stopped, or with the one replica that has its disk.
      const counts = [app.replicas, ...app.otherCounts];
      [app.replicas, ...app.otherCounts] = [mostReplicasBack, Math.max(mostReplicasBack, 1)].flatMap((most) =>
        counts.map((count) => Math.min(count, most)),
      );
    } else if (state === 'abandoned') {
      this.wasAbandoned = true;
      if (hasCompleted && mostReplicasBack < app.replicas) app.otherCounts.push(mostReplicasBack);
    }
  }
}

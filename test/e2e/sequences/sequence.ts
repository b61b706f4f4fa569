import { expect } from 'vitest';
import { PVC } from '../support/expectations.ts';
import { makeRoom, recover } from './advice.ts';
import { Application, claimOf, isUp, OWN_PODS } from './application.ts';
import { COMMANDS } from './commands.ts';
import { apply, manifestsOf } from './manifests.ts';
import { meddle } from './meddling.ts';
import { Operations } from './operations.ts';
import { LABEL, runPlugin } from './plugin.ts';
import { Transcript } from './transcript.ts';

const TAKES_LABEL = /^(migrate|rename|rebind|move|snapshot|restore) /;

/** Runs one scenario of generator.ts, and holds the plugin to the model after each command. */
export class Sequence {
  transcript = new Transcript();
  /** How often someone has meddled. */
  meddlings = 0;
  /** The new user of the claim, while there is one. */
  reader;
  /** Whether the command in hand changes the workload's kind or name, or its claims' names. */
  reshaping = false;
  /** The volumes that a `cleanup` may destroy. */
  spent = new Set();

  constructor(lab, start) {
    this.lab = lab;
    this.app = new Application(lab, start);
    this.operations = new Operations(lab, this.app);
  }

  note(line) {
    this.transcript.note(line);
  }

  async run({ steps, ending }) {
    try {
      await this.app.deploy();
      for (const [index, step] of steps.entries()) await this.takeStep(step, index + 1);
      if (ending) await this.undoAll(ending);
    } catch (error) {
      // A destroyed disk explains any other failure, so it is the one to report.
      await this.expectInvariants();
      throw error;
    } finally {
      this.declareVolumes();
      for (const volume of this.volumes()) if (this.mayGo(volume)) this.lab.expectDestroyed(volume);
    }
  }

  async takeStep(step, number) {
    await this.meddleBetween(step.before);
    const name = [...step.commands, 'retain'].find((one) => COMMANDS[one].applies?.(this) ?? true);
    const { plan: planOf, writes } = COMMANDS[name];
    const plan = await planOf(this, { pick: step.pick, number });
    if (step.labelled && TAKES_LABEL.test(plan.line)) plan.line += ` --label ${LABEL.join('=')}`;
    const oldManifests = manifestsOf(this.app);
    const { meddlings } = this;
    await this.runCommand(plan, { ...step, writes });
    const hasLeftClaim =
      plan.state === 'completed' && plan.before.claim && plan.shape && plan.shape.claim !== plan.before.claim;
    const isPlain = meddlings === this.meddlings && !this.reader && this.app.replicas > 0;
    if (step.oldManifest && hasLeftClaim && isPlain) await this.applyOldManifest(plan, oldManifests);
  }

  async meddleBetween(meddling) {
    if (!meddling) return;
    await meddle(this, meddling, false);
    await this.expectSound();
  }

  /** Resolves to the exit status of the command itself, once the application is up again. */
  async runCommand(
    plan,
    { dryRun, saved, during, kill, writes, afterFailure, way = 'resume', killAgain } = {},
  ) {
    const { app, operations } = this;
    const { meddlings } = this;
    const operation = plan.undoes ?? Object.assign(plan, { before: app.shape, meddlingsBefore: meddlings });
    this.reshaping = operation.shape !== undefined;

    const foretold = dryRun && (await runPlugin(this, `${plan.line} --dry-run=server`));
    // The plan keeps the long timeout, which a reader that never lets go would use up.
    const isSaved =
      saved &&
      during?.what !== 'new user' &&
      (await runPlugin(this, `${plan.line} --out plan.yaml`)).code === 0;
    let result = await runPlugin(this, isSaved ? 'apply plan.yaml' : plan.line, { during, kill, writes });
    const isUndisturbed = meddlings === this.meddlings;
    if (foretold && (isUndisturbed || foretold.code !== 0))
      expect(foretold.code, 'the exit status of the dry run').toBe(result.code === 3 ? 3 : 0);
    if (result.code === 3 && (await makeRoom(this, result))) result = await runPlugin(this, plan.line);
    const { code } = result;
    const isExplained = operations.hasGaps || this.meddlings > (plan.undoes?.meddlingsBefore ?? 0);
    if (!isExplained) expect(code, 'a refusal with no meddling or pruning to explain it').not.toBe(3);
    if (this.meddlings === 0 && !operations.hasGaps) expect(code, 'a failure on a quiet cluster').not.toBe(1);

    await operations.update(plan);
    if (operations.open) {
      if (afterFailure) await meddle(this, afterFailure, true);
      result = await recover(this, result, { way, killAgain });
    }
    this.reshaping = false;
    await this.expectSound({ already: result.code === 0 && meddlings === this.meddlings });
    if (code === 0 && plan.undoes) expect(operation.state).toBe('rolled-back');
    await this.expectOutcome(plan, operation, code);
    return code;
  }

  async expectOutcome(plan, { state, shape, before }, code) {
    const isDone = !plan.undoes && (state === 'completed' || code === 0);
    if (isDone) await plan.expectDone?.();
    if (isDone) expect(this.app.shape).toEqual(shape ?? before);
    else if (!this.operations.hasGaps && state === 'rolled-back') expect(this.app.shape).toEqual(before);
  }

  async expectSound({ already = false } = {}) {
    const { wasAbandoned } = this.operations;
    // Before the wait, which would be in vain without a disk.
    await this.expectInvariants();
    await this.app.expectUp({ already: already && !wasAbandoned, leftovers: wasAbandoned });
    await this.expectInvariants();
  }

  async expectInvariants() {
    this.declareVolumes();
    const broken = (await this.lab.violations()).filter(({ volume }) => !this.mayGo(volume));
    const lines = broken.map(({ invariant, volume, message }) => `${invariant}: pv/${volume}: ${message}`);
    if (lines.length > 0) expect.fail(lines.join('\n'));
  }

  volumes() {
    return [...new Set(this.lab.ledger().map(({ volume }) => volume))];
  }

  mayGo(volume) {
    const isBlank =
      !this.app.written.has(volume) && !this.lab.ledger(volume).some(({ event }) => event === 'mount');
    return isBlank || this.spent.has(volume);
  }

  /** All but the application's disks of today may go, and so may the ways back. */
  allowCleanup() {
    const inUse = [...this.app.disks.values()].map(({ volume }) => volume);
    for (const volume of this.volumes()) if (!inUse.includes(volume)) this.spent.add(volume);
    this.operations.wasPruned = true;
  }

  declareVolumes() {
    for (const volume of this.volumes()) {
      this.lab.expectCopy(volume);
      if (this.app.isReadWriteMany) this.lab.expectSharedWriters(volume);
    }
  }

  /** The plugin cannot prevent this, but must see it and mend it. */
  async applyOldManifest(operation, manifests) {
    const { claim } = operation.before;
    await this.lab.api.untilGone(PVC, claim);
    await apply(this.lab, manifests);
    this.meddlings += 1;
    this.note('  someone applied the old manifest');
    const isOnBlankClaim = (pod) => isUp(pod) && claimOf(pod.spec) === claim;
    const isRolledOut = (pods) => pods.filter(isOnBlankClaim).length === this.app.replicas;
    await this.lab.api.untilAll('Pod', isRolledOut, { query: OWN_PODS });

    expect((await runPlugin(this, 'audit')).errors, 'the errors of audit').not.toEqual([]);
    expect(await this.runCommand(COMMANDS.rollback.plan(this)), 'the rollback').not.toBe(3);
    expect(operation.state).toBe('rolled-back');
  }

  async undoAll({ before }) {
    const { operations, lab } = this;
    await this.meddleBetween(before);
    while (operations.standing.length > 0) {
      const code = await this.runCommand(COMMANDS.rollback.plan(this));
      if (code === 3) break;
      expect(code, 'the exit status of a rollback that nobody disturbs').toBe(0);
    }
    if (operations.wasAbandoned) return;
    // One that is being deleted goes by itself, unless a pod holds it.
    const isNoneLost = (claims) => claims.every(({ status }) => status.phase !== 'Lost');
    await lab.api.untilAll(PVC, isNoneLost, { timeoutMs: 30_000 });
  }
}

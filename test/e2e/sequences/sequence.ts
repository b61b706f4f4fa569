import { expect } from 'vitest';
import { PVC } from '../support/expectations.ts';
import { isScratch } from '../support/snapshot-moves.ts';
import { makeRoom, recover, waysBack } from './advice.ts';
import { Ailment } from './ailments.ts';
import { Application } from './application.ts';
import { addBystandingCronJob, expectCronJobFollows, watchBystanders } from './bystanders.ts';
import { COMMANDS } from './commands.ts';
import { apply, manifestsOf } from './manifests.ts';
import { meddle } from './meddling.ts';
import { Operations } from './operations.ts';
import { pasteAny, pasteTwice, planOfAdvice, repeat } from './paste.ts';
import { KILLED, LABEL, runPlugin } from './plugin.ts';
import { claimOf, isUp, OWN_PODS } from './pods.ts';
import { offerSpare, withdrawSpare } from './storage.ts';
import { Transcript } from './transcript.ts';

const MOVES_DATA = /^(migrate|rename|rebind|modify|move|copy|snapshot|restore) /;

/** Runs one scenario of generator.ts, and holds the plugin to the model after each command. */
export class Sequence {
  transcript = new Transcript();
  /** How often someone has meddled. */
  meddlings = 0;
  /** How many of those meddlings may have restarted a pod. */
  restarts = 0;
  /** The new user of the claim, while there is one. */
  reader;
  /** The CronJob on the first claim, if the case has one. */
  cronJob;
  /** Someone else's Available volume, while there is one. */
  spare;
  /** How many printed commands have been pasted. */
  pastes = 0;
  /** Whether the command in hand has come to a `rollback --discard-writes`. */
  discardsWrites = false;
  /** Whether the command in hand changes the workload's kind or name, or its claims' names. */
  reshaping = false;
  /** The volumes that a `cleanup` may destroy. */
  spent = new Set();
  /** Whether a move by snapshot has been planned, which destroys the volumes that only its trial pods have had. */
  hasScratch = false;
  /** Whether a copy has been planned, which destroys the disks of those temporary claims that never get a name. */
  hasCopied = false;

  constructor(lab, start) {
    this.lab = lab;
    this.app = new Application(lab, start);
    this.operations = new Operations(lab, this.app);
  }

  note(line) {
    this.transcript.note(line);
  }

  async run({ steps, ending, hasCronJob }) {
    try {
      await this.app.deploy();
      if (hasCronJob) await addBystandingCronJob(this);
      for (const [index, step] of steps.entries()) await this.takeStep(step, index + 1);
      if (ending) await this.undoAll(ending);
    } catch (error) {
      // Lost data explains any other failure, so it is the one to report.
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
    if (step.labelled && MOVES_DATA.test(plan.line)) plan.line += ` --label ${LABEL.join('=')}`;
    if (step.rollsBack && MOVES_DATA.test(plan.line) && !plan.line.startsWith('snapshot'))
      plan.line += ' --rollback-on-failure';
    const oldManifests = manifestsOf(this.app);
    const { meddlings } = this;
    await this.runCommand(plan, { ...step, writes, ...(await this.troubleWithSpare(step, plan)) });
    const hasLeftClaim =
      plan.state === 'completed' && plan.before.claim && plan.shape && plan.shape.claim !== plan.before.claim;
    const isPlain = meddlings === this.meddlings && !this.reader && this.app.replicas > 0;
    if (step.oldManifest && hasLeftClaim && isPlain) return this.applyOldManifest(plan, oldManifests);
    if (step.again && plan.result.code === 0) await repeat(this, plan.result.line);
    if (step.paste !== undefined && !this.operations.wasAbandoned) await pasteAny(this, plan, step);
  }

  /** A spare volume comes before the command or early in it, and takes the place of other meddling. */
  async troubleWithSpare({ spare }, { className }) {
    if (!spare || !className) return {};
    if (!spare.comesLate) await offerSpare(this, className);
    const during = spare.comesLate ? { what: 'offer a spare', percent: spare.percent, className } : undefined;
    return { during, afterFailure: undefined, hasSpare: true };
  }

  async meddleBetween(meddling) {
    if (!meddling) return;
    await meddle(this, meddling, false);
    await this.expectSound();
  }

  /** Resolves to the exit status of the command itself, once the application is up again. Its last run is `plan.result`. */
  async runCommand(plan, step = {}) {
    const { afterFailure, way = 'resume', killAgain, keepsWrites, stall, hasSpare } = step;
    const { app, operations, meddlings } = this;
    const leaves = [...(plan.swaps?.values() ?? [])].map(({ volume }) => volume);
    const otherVolumes = this.volumes().filter((one) => !leaves.includes(one) && !plan.line.includes(one));
    const operation =
      plan.undoes ?? Object.assign(plan, { before: app.shape, meddlingsBefore: meddlings, otherVolumes });
    this.reshaping = operation.shape !== undefined;

    const attempt = await this.attempt(plan, step);
    let { result } = attempt;
    const back = waysBack(result);
    if (back) return this.goBack(Object.assign(plan, { result }), back, step);
    const { code } = result;
    const isExplained = operations.hasGaps || this.meddlings > (plan.undoes?.meddlingsBefore ?? 0);
    if (!isExplained && !plan.isRepeat)
      expect(code, 'a refusal with no meddling or pruning to explain it').not.toBe(3);
    const isQuiet = this.meddlings === 0 && !operations.hasGaps && !stall && !hasSpare;
    if (isQuiet && !plan.isPostponed) expect(code, 'a failure on a quiet cluster').not.toBe(1);
    else if (isQuiet && code !== KILLED) expect(result.json.status).toBe('postponed');

    await operations.update(plan);
    if (operations.open) {
      if (afterFailure) await meddle(this, afterFailure, true);
      result = await recover(this, result, { way, killAgain, keepsWrites });
    }
    if (operation.editBefore && operation.state === 'rolled-back') await app.allowEdit(operation.editBefore);
    const isMeddled = plan.findsBlankClaim || meddlings !== this.meddlings;
    const intent = { swaps: operation.swaps, discardsWrites: this.discardsWrites, isMeddled };
    Object.assign(plan, { result, isUndisturbed: code === 0 && !isMeddled });
    Object.assign(this, { reshaping: false, discardsWrites: false });
    await this.expectSound({ already: result.code === 0 && meddlings === this.meddlings, intent });
    await attempt.expectBystanders();
    await expectCronJobFollows(this);
    if (this.spare) await withdrawSpare(this);
    if (code === 0 && plan.undoes) expect(operation.state).toBe('rolled-back');
    await this.expectOutcome(plan, operation, code);
    return code;
  }

  /** Runs the command, and again once an ailment, a reader or a spare volume that it was refused for is gone. */
  async attempt(plan, step) {
    const ailment =
      step.ailment && !plan.isPostponed ? await Ailment.begin(this, plan, step.ailment) : undefined;
    if (ailment) {
      const expectBystanders = await watchBystanders(this, plan);
      const result = await ailment.endure(
        () => this.runOnce(plan, { dryRun: step.dryRun, saved: step.saved }),
        { isRolling: plan.line.includes('--rolling') },
      );
      if (result.code === 0) return { result, expectBystanders };
      await this.expectSound();
    }
    const expectBystanders = await watchBystanders(this, plan);
    let result = await this.runOnce(plan, step);
    if (result.code === 3 && (await makeRoom(this, result))) result = await runPlugin(this, plan.line);
    ailment?.expectCured(result);
    return { result, expectBystanders };
  }

  /** Runs the command with its trouble, perhaps after a dry run or by way of a saved plan. */
  async runOnce({ line }, { dryRun, saved, during, kill, stall, writes }) {
    const { meddlings } = this;
    const foretold = dryRun && (await runPlugin(this, `${line} --dry-run=server`));
    // The plan keeps the long timeout, which a stall, or a reader that never lets go, would use up.
    const isSaved =
      saved &&
      !stall &&
      during?.what !== 'new user' &&
      (await runPlugin(this, `${line} --out plan.yaml`)).code === 0;
    const trouble = { during, kill, writes, stall: line.startsWith('status') ? undefined : stall };
    const result = await runPlugin(this, isSaved ? 'apply plan.yaml' : line, trouble);
    if (foretold && (meddlings === this.meddlings || foretold.code !== 0))
      expect(foretold.code, 'the exit status of the dry run').toBe(result.code === 3 ? 3 : 0);
    return result;
  }

  /** Follows one of the two ways that a refused rollback has printed. The trouble that was drawn falls on that. */
  async goBack(plan, { keep, discard }, step) {
    expect(plan.undoes?.swaps, 'the volumes that a rollback to older data would swap').toBeDefined();
    if (step.keepsWrites && keep.length > 0) {
      for (const command of keep) await pasteTwice(this, command, plan.undoes);
      return plan.result.code;
    }
    const discarding = await planOfAdvice(this, discard, plan.undoes);
    const code = await this.runCommand(discarding, step);
    plan.result = discarding.result;
    return code;
  }

  async expectOutcome(plan, { state, shape, before }, code) {
    const isDone = !plan.undoes && (state === 'completed' || code === 0);
    if (isDone) await plan.expectDone?.();
    if (isDone) expect(this.app.shape).toEqual(shape ?? before);
    else if (!this.operations.hasGaps && state === 'rolled-back') expect(this.app.shape).toEqual(before);
  }

  async expectSound({ already = false, intent } = {}) {
    const { wasAbandoned } = this.operations;
    // Before the wait, which would be in vain without a disk.
    await this.expectInvariants();
    await this.app.expectUp({ already: already && !wasAbandoned, leftovers: wasAbandoned, intent });
    await this.expectInvariants();
  }

  async expectInvariants() {
    await this.app.records.expectKept();
    this.declareVolumes();
    const isGivenBack = ({ invariant, volume }) =>
      invariant === 'unclaimed' && this.app.records.foreign.has(volume);
    // The safety guide names this limit: the pod of a proof may start before the plugin has seen someone's scale-up.
    const isBesideProof = ({ invariant, message }) =>
      invariant === 'mounted-together' && this.meddlings > 0 && /-proof (mounted|had) it/.test(message);
    const violations = await this.lab.violations();
    for (const { volume } of violations.filter(isBesideProof)) this.lab.excuse(volume, 'mounted-together');
    const broken = violations.filter(
      (one) => !this.mayGo(one.volume) && !isGivenBack(one) && !isBesideProof(one),
    );
    const lines = broken.map(({ invariant, volume, message }) => `${invariant}: pv/${volume}: ${message}`);
    if (lines.length > 0) expect.fail(lines.join('\n'));
  }

  volumes() {
    return [...new Set(this.lab.ledger().map(({ volume }) => volume))];
  }

  mayGo(volume) {
    const isBlank =
      !this.app.records.others.has(volume) && !this.lab.ledger(volume).some(({ event }) => event === 'mount');
    const isUnnamedCopy =
      this.hasCopied && /^copy-\d+-new-|-try-[0-9a-f]{8}$/.test(this.lab.firstClaimOf(volume) ?? '');
    return (
      isBlank || this.spent.has(volume) || (this.hasScratch && isScratch(this.lab, volume)) || isUnnamedCopy
    );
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
    const rollback = { ...COMMANDS.rollback.plan(this), findsBlankClaim: true };
    expect(await this.runCommand(rollback), 'the rollback').not.toBe(3);
    expect(operation.state).toBe('rolled-back');
  }

  async undoAll({ before, ailment }) {
    const { operations, lab } = this;
    await this.meddleBetween(before);
    while (operations.standing.length > 0) {
      const code = await this.runCommand(COMMANDS.rollback.plan(this), { ailment });
      if (code === 3) break;
      expect(code, 'the exit status of a rollback that nobody disturbs').toBe(0);
    }
    if (operations.wasAbandoned) return;
    // One that is being deleted goes by itself, unless a pod holds it.
    const isNoneLost = (claims) => claims.every(({ status }) => status.phase !== 'Lost');
    await lab.api.untilAll(PVC, isNoneLost, { timeoutMs: 30_000 });
  }
}

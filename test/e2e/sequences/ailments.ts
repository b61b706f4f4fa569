import { expect } from 'vitest';
import { tolerate } from '../../lab/api/client.ts';
import { POD } from '../harness/index.ts';
import { PVC } from '../support/expectations.ts';
import { runPlugin } from './plugin.ts';
import { commandsIn, PLUGIN, runInShell, waysBack } from './advice.ts';
import { pickDisk } from './commands.ts';
import { isUp, ordinalOf, OWN_PODS } from './pods.ts';

// What is already wrong with the application when a command starts. Unlike meddling, it excuses nothing afterwards.

const FINALIZER = 'example.test/in-use';
const FAULTS = [POD.neverReady, POD.crashLoops];
const NO_FAULTS = Object.fromEntries(FAULTS.map((fault) => [fault, null]));
const ROLLS = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };

const isFaulty = ({ metadata }) => FAULTS.some((fault) => metadata.annotations?.[fault]);
const hasRun = ({ status }) => status.containerStatuses?.some((one) => one.state.running || one.restartCount);
const idsOf = ({ errors }) => errors.map(({ id }) => id);

function annotate({ lab }, { metadata: { name, uid } }, annotations) {
  return lab.api.patch('Pod', name, { metadata: { uid, annotations } }).catch(tolerate(404, 409, 422));
}

async function healPods(sequence) {
  for (const pod of (await sequence.app.livePods()).filter(isFaulty))
    await annotate(sequence, pod, NO_FAULTS);
}

/** A command may have given the workload another kind or name, which the model learns only at its next look. */
const liveWorkload = ({ app, operations }) => app.findWorkload(operations.wasAbandoned);

async function patchSpec(sequence, spec) {
  const { kind, metadata } = await liveWorkload(sequence);
  await sequence.lab.api.patch(kind, metadata.name, { spec });
}

async function untilStatus(sequence, test) {
  const { kind, metadata } = await liveWorkload(sequence);
  await sequence.lab.api.until(
    kind,
    metadata.name,
    ({ metadata: { generation }, spec, status }) =>
      status.observedGeneration === generation &&
      test({ replicas: 0, readyReplicas: 0, updatedReplicas: 0, ...status }, spec.replicas),
  );
}

const untilHealthy = (sequence) =>
  untilStatus(sequence, ({ replicas, readyReplicas, updatedReplicas }, wanted) =>
    [replicas, readyReplicas, updatedReplicas].every((count) => count === wanted),
  );

/** Whether the command gives this replica data that it does not have now, as one does to mend it. */
function bringsOtherData({ swaps, undoes }, ordinal) {
  return undoes ? undoes.swaps?.has(ordinal) === true : swaps?.get(ordinal)?.brings !== undefined;
}

/**
 * - `refusals`: the checks that may name it.
 * - `applies(app)`: whether the application can have it now.
 * - `begin(sequence, plan, { pick, lasts })`: resolves once the cluster shows it, to
 *   - `cure()`: takes it away by hand, where the advice has no command for that.
 *   - `tidy()`: runs after either cure.
 *   - `slippedThrough(pod)`: whether a pod that was to be ill from its start has been Ready.
 */
export const AILMENTS = {
  'a stuck rollout': {
    refusals: ['rollout-stuck', 'rollout-unfinished', 'replica-down'],
    // An older pod must go on serving, and a Deployment's new pod writes beside it.
    applies: (app) =>
      app.kind === 'Deployment' ? app.isReadWriteMany && app.replicas > 0 : app.replicas > 1,
    async begin(sequence, _, { pick }) {
      const { app, lab } = sequence;
      const fault = FAULTS[pick % FAULTS.length];
      const isDeployment = app.kind === 'Deployment';
      const template = { metadata: { annotations: { [fault]: 'true' } } };
      await patchSpec(sequence, { template, ...(isDeployment && { strategy: ROLLS }) });
      const isStuck = (pods) => pods.some((pod) => isFaulty(pod) && hasRun(pod));
      await lab.api.untilAll('Pod', isStuck, { query: OWN_PODS });
      const serving = isDeployment ? app.replicas : app.replicas - 1;
      await untilStatus(
        sequence,
        (status) => status.updatedReplicas === 1 && status.readyReplicas === serving,
      );
      sequence.note(`  a rollout is stuck on a template with ${fault}`);
      return {
        async cure() {
          await patchSpec(sequence, { template: { metadata: { annotations: NO_FAULTS } } });
          // A StatefulSet does not replace a pod that is not Ready.
          if (!isDeployment) await healPods(sequence);
        },
        tidy: () =>
          isDeployment && patchSpec(sequence, { strategy: { type: 'Recreate', rollingUpdate: null } }),
      };
    },
  },

  'an unready replica': {
    refusals: ['replica-down'],
    applies: (app) => app.replicas > 0,
    async begin(sequence, plan, { pick, lasts }) {
      const { app } = sequence;
      const pods = (await app.livePods()).filter(isUp);
      const sick = pods[pick % pods.length];
      const ordinal = app.kind === 'StatefulSet' ? ordinalOf(sick) : undefined;
      const sicken = (pod) => annotate(sequence, pod, { [POD.neverReady]: 'true' });
      await sicken(sick);
      await untilStatus(sequence, ({ readyReplicas }) => readyReplicas === app.replicas - 1);

      // What lasts is caused by the replica's own data, so a restart does not mend it.
      const isLasting = lasts && !app.claim && !bringsOtherData(plan, ordinal);
      const successors = new Map();
      const passOn = (pod) => ordinalOf(pod) === ordinal && successors.set(pod.metadata.uid, sicken(pod));
      if (isLasting) app.pods.on('created', passOn);
      sequence.note(`  pod/${sick.metadata.name} is not Ready${isLasting ? ', even after a restart' : ''}`);
      return {
        slippedThrough: ({ metadata: { uid } }) => successors.has(uid) && app.pods.all.get(uid).wasReady,
        async cure() {
          app.pods.off('created', passOn);
          await Promise.all(successors.values());
          await healPods(sequence);
        },
      };
    },
  },

  'a finalizer': {
    refusals: ['foreign-finalizer'],
    applies: () => true,
    async begin(sequence, plan, { pick }) {
      const { app, lab } = sequence;
      const [swapped] = (plan.undoes ?? plan).swaps?.keys() ?? [];
      const { claim } = app.disks.get(swapped) ?? pickDisk(app, pick);
      const patch = (metadata) => lab.api.patch(PVC, claim, { metadata }, 'strategic-merge');
      const letGo = () => patch({ '$deleteFromPrimitiveList/finalizers': [FINALIZER] });
      await patch({ finalizers: [FINALIZER] });
      lab.defer(() => letGo().catch(tolerate(404)));
      sequence.note(`  another controller has a finalizer on pvc/${claim}`);
      return {
        async cure() {
          const { metadata } = await lab.api.get(PVC, claim);
          expect(metadata.finalizers, `the finalizers of pvc/${claim}`).toContain(FINALIZER);
          await letGo();
        },
      };
    },
  },
};

/** One ailment, from before a command until it is cured. */
export class Ailment {
  /** Resolves to the first of the ailments `among` that the application can have, once it has it. */
  static async begin(sequence, plan, { among, ...choices }) {
    const row = among.map((name) => AILMENTS[name]).find(({ applies }) => applies(sequence.app));
    if (!row) return undefined;
    await untilHealthy(sequence);
    return new Ailment(sequence, row.refusals, await row.begin(sequence, plan, choices));
  }

  constructor(sequence, refusals, course) {
    Object.assign(this, { sequence, refusals, course });
  }

  /** Asserts that `run` is refused with nothing stopped, or succeeds with no fewer replicas serving. Then cures. */
  async endure(run, { isRolling }) {
    const { sequence, course } = this;
    const uidsOf = (pods) => pods.map(({ metadata }) => metadata.uid);
    const before = (await sequence.app.livePods()).filter(isUp);
    const result = (this.result = await run());
    const pods = await sequence.app.livePods();
    const after = pods.filter((pod) => isUp(pod) || course.slippedThrough?.(pod));
    // The rollback of a migration may bring fewer replicas back. `expectUp` checks that count.
    const { replicas } = result.code === 0 ? (await liveWorkload(sequence)).spec : sequence.app;
    expect(after.length, 'the replicas that serve at the exit').toBeGreaterThanOrEqual(
      Math.min(before.length, replicas),
    );
    // A rolling move takes a replica that is down first, and can spare no other for as long as that one stays down.
    if (result.code === 1 && isRolling) {
      expect(result.json.error.message).toContain('is not Ready');
      await this.cure();
      const [resume] = commandsIn(result.json.operations[0].next);
      const resumed = (this.result = await runPlugin(sequence, resume.slice(PLUGIN.length)));
      expect(resumed.code, 'the resume once the replica is Ready').toBe(0);
      return resumed;
    }
    expect(result.code, 'the exit status, on an ailing application').toBeOneOf([0, 3]);
    if (result.code === 3)
      expect(uidsOf(after), 'the pods that serve after a refusal').toEqual(uidsOf(before));
    await this.cure();
    return result;
  }

  async cure() {
    const { sequence, course, refusals, result } = this;
    const own = result.errors.filter(({ id }) => refusals.includes(id));
    const advice = commandsIn(own.map(({ fix }) => fix));
    if (advice.every((command) => command.startsWith('kubectl rollout status '))) {
      await course.cure();
      sequence.note('  that was mended by hand');
    }
    for (const command of advice) await runInShell(sequence, command);
    await untilHealthy(sequence);
    await course.tidy?.();
  }

  /** For the run after the cure. What else has refused the command may still do so. */
  expectCured(result) {
    const isOwn = (id) => this.refusals.includes(id);
    expect(idsOf(result).filter(isOwn), 'the refusals for what has been mended').toEqual([]);
    // A rollback says that it would lose writes only once nothing else is in its way. The sequence then follows that advice.
    if (idsOf(this.result).every(isOwn) && !waysBack(result))
      expect(result.code, 'the exit status after the cure').not.toBe(3);
  }
}

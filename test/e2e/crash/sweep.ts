import { describe, expect, test, withLab } from '../harness/index.ts';
import { expectExit, isHeartbeat, journalsOf } from '../support/expectations.ts';

export interface Prepared {
  /** The command to kill, with `--yes`. */
  command: string | string[];
  stdin?: string;
  /** The operation's name, for `resume` and `rollback`. */
  subject: string;
  /** It has no `resume`: the same command goes on. */
  isRepeated?: boolean;
  /** More flags for those two. */
  recoveryFlags?: string;
  /** Once it is complete, a rollback is refused. */
  hasNoWayBack?: boolean;
  /** The write that stops a pod whose volume is never attached. If it is the last to land, nobody saw that pod stop. */
  unseenStop?: string;
  /** The lab of the context `second`, whose writes are swept too. */
  second?: object;
  expectDone(): Promise<unknown>;
  expectUndone(): Promise<unknown>;
}

export interface Scenario {
  name: string;
  /** `npm test` kills it once at every other write. All the rest runs only under `npm run test:crash`. */
  inCi?: boolean;
  /** Set where the scenario cannot run. */
  skip?: boolean;
  /** For a command that goes on with an operation of `setUp`'s, such as `rollback`. */
  continues?: boolean;
  setUp(lab): Promise<Prepared>;
}

/** Names a run's writes so that the same write has the same name in another run, in another namespace. */
function writeNamer(lab) {
  const unique = new Map();
  const landed = new Map();
  // Helm sends some objects as protobuf, in which the proxy does not see the name.
  const keyOf = ({ verb, resource, subresource = '', name = '' }) => {
    // Parallel writes come in any order, so a volume is known by its claim, not by its turn.
    // A twin is named after its volume, and is not yet known when it is created.
    const [, own = name, twin = ''] = /^(.*)(-(?:new|old)-[0-9a-f]{8})$/.exec(name) ?? [];
    const claim = resource === 'persistentvolumes' ? lab.firstClaimOf(own) : undefined;
    const known = claim && claim + twin;
    const stem = (known ?? name).replace(/-(new|old|try)-[0-9a-f]{8}$/, '-$1');
    const varies = /[0-9a-f]{8}-([0-9a-f]{4}|\d+$)/.test(stem) || stem.includes(lab.namespace);
    if (varies && !unique.has(stem)) unique.set(stem, `#${unique.size + 1}`);
    return `${verb} ${resource}/${unique.get(stem) ?? stem} ${subresource}`.trim();
  };
  return {
    nameOf: (request) => `${keyOf(request)} (${(landed.get(keyOf(request)) ?? 0) + 1})`,
    countLanded: (request) => landed.set(keyOf(request), (landed.get(keyOf(request)) ?? 0) + 1),
  };
}

/**
 * Names a write that a run repeats or not by timing alone: a claim is touched until it is Bound, and a twin saves its
 * volume again if the PV controller changes that before it is deleted.
 */
function repeatableKey({ verb, body }) {
  const { uid, annotations = {} } = body?.metadata ?? {};
  const mark = ['kubectl-storage.io/touched', 'kubectl-storage.io/twin'].find((key) => annotations[key]);
  return verb === 'patch' && mark ? `${mark} ${uid}` : undefined;
}

/** Runs the command through a proxy, calling back around each write that every run makes. */
async function runWatched(
  lab,
  prepared: Prepared,
  onWrite: (name: string, moment: string, kill: () => void) => void,
) {
  const repeatable = new Set();
  let killed = false;
  const watch = (side, place = '') => {
    const { nameOf, countLanded } = writeNamer(side);
    return side.proxy(async (request, exchange) => {
      if (killed) return exchange.reset();
      if (!request.isWrite || isHeartbeat(request)) return;
      const key = repeatableKey(request);
      if (repeatable.has(key)) return;
      const kill = () => {
        killed = true;
        run.kill('SIGKILL');
        exchange.reset();
      };
      const name = nameOf(request) + place;
      onWrite(name, 'before', kill);
      if (killed || (await exchange.forward()) >= 300) return;
      if (key) repeatable.add(key);
      countLanded(request);
      onWrite(name, 'after', kill);
    });
  };
  const first = await watch(lab);
  const via = prepared.second
    ? lab.withContexts({ first, second: await watch(prepared.second, ' there') })
    : first;
  const run = lab.spawnStorage(prepared.command, { via, stdin: prepared.stdin });
  return run.result;
}

/** Runs a command of the plugin, with the contexts that the swept one had. */
function storage(lab, { second }, command, stdin?) {
  const via = second ? lab.withContexts({ first: lab.user, second: second.user }) : lab.user;
  return lab.storage(command, { via, stdin });
}

async function record({ setUp }: Scenario): Promise<string[]> {
  const writes: string[] = [];
  const cannotSkip = (why) => expect.unreachable(why);
  await withLab(cannotSkip, async (lab) => {
    const prepared = await setUp(lab);
    expectExit(await runWatched(lab, prepared, (name, moment) => moment === 'after' && writes.push(name)));
    await prepared.expectDone();
  });
  return writes;
}

/**
 * Records a run of the command, then for each of its writes kills another run just before and just after it lands,
 * and once resumes and once rolls back.
 */
export async function sweep(scenario: Scenario): Promise<void> {
  const isWanted = (scenario.inCi || process.env.CRASH_SWEEP === 'all') && !process.env.E2E_KUBECONFIG;
  if (!isWanted || scenario.skip)
    return void test.skip(`${scenario.name}, killed at every write`, () => undefined);
  const writes = await record(scenario);
  const cases = writes.flatMap((write, index) =>
    ['before', 'after']
      .flatMap((moment) => ['resume', 'rollback'].map((recovery) => ({ write, moment, recovery })))
      .filter((_, variant) => process.env.CRASH_SWEEP === 'all' || variant * 2 === index % 8),
  );
  describe.concurrent(scenario.name, () => {
    for (const { write, moment, recovery } of cases) {
      test(`killed ${moment} ${write}, then ${recovery}`, async ({ lab }) => {
        const prepared = await scenario.setUp(lab);
        expectExit(
          await runWatched(lab, prepared, (name, now, kill) => name === write && now === moment && kill()),
          137,
        );

        // A copy to another namespace leaves its permit there before it opens a journal.
        const opening = writes.findIndex((one) => !/^create secrets\/.*-new /.test(one));
        const wroteNothing = writes.indexOf(write) < opening + Number(moment === 'before');
        if (prepared.hasNoWayBack && recovery === 'rollback' && !wroteNothing && !(await isAnyOpen(lab))) {
          expectExit(await storage(lab, prepared, `rollback ${prepared.subject} --yes`), 3);
          return prepared.expectDone();
        }
        const lastLanded = writes[writes.indexOf(write) - Number(moment === 'before')];
        const mayNeedConfirming = lastLanded !== undefined && lastLanded === prepared.unseenStop;
        if ((wroteNothing || prepared.isRepeated) && recovery === 'resume')
          expectExit(await storage(lab, prepared, prepared.command, prepared.stdin));
        else if (!wroteNothing || scenario.continues)
          await recover(lab, prepared, recovery, mayNeedConfirming);
        await (recovery === 'resume' ? prepared.expectDone() : prepared.expectUndone());
        expect(await isAnyOpen(lab), 'an open journal').toBe(false);
      });
    }
  });
}

async function isAnyOpen(lab) {
  return (await journalsOf(lab)).some(({ state }) => state === 'open');
}

async function recover(lab, prepared: Prepared, recovery: string, mayNeedConfirming: boolean) {
  let command = `${recovery} ${prepared.subject} --yes --timeout 2m ${prepared.recoveryFlags ?? ''}`;
  let result = await storage(lab, prepared, command);
  const [confirmation] = /--confirm-stopped [\w-]+/.exec(result.stderr) ?? [];
  if (mayNeedConfirming && result.code === 1 && confirmation) {
    command += ` ${confirmation}`;
    result = await storage(lab, prepared, command);
  }
  // A pod that the killed run started may become Ready after the rollback is planned. Its advice is to run it again.
  if (result.code === 1 && result.stderr.includes('has just become Ready on its new volume'))
    result = await storage(lab, prepared, command);
  if (result.code === 3 && result.stderr.includes('--discard-writes')) {
    const workloads = [...(await lab.api.list('Deployment')), ...(await lab.api.list('StatefulSet'))];
    // A rollback needs consent only once the application has been started on its new volume.
    expect(workloads.length === 0 || workloads.some(({ spec }) => spec.replicas > 0), result.stderr).toBe(
      true,
    );
    result = await storage(lab, prepared, `${command} --discard-writes`);
  }
  // Only the command itself may bring in a new address, so a resume that lacks it rolls back.
  if (result.code === 1 && result.stderr.includes('Run the same modify command again'))
    result = await storage(lab, prepared, prepared.command);
  // Only the command itself may name a local path, or a destination that has no permit.
  if (result.code === 3 && /run\s+the\s+same\s+copy\s+command\s+again/i.test(result.stderr))
    result = await storage(lab, prepared, prepared.command);
  // Only the command itself has the manifests of a run that died before it had saved them.
  const needsManifests =
    prepared.stdin !== undefined && result.stderr.includes('Run the same migrate command again');
  expectExit(needsManifests ? await storage(lab, prepared, prepared.command, prepared.stdin) : result);
}

import fc from 'fast-check';
import { AILMENTS } from './ailments.ts';
import { COMMANDS } from './commands.ts';
import { MEDDLING } from './meddling.ts';
import { STALLS } from './stalls.ts';

const weighted = (table) =>
  fc.constantFrom(...Object.entries(table).flatMap(([name, { weight }]) => Array(weight).fill(name)));
const sometimes = (percent, arbitrary) =>
  fc.oneof({ weight: percent, arbitrary }, { weight: 100 - percent, arbitrary: fc.constant(undefined) });

/** Chooses among what there is at the time, such as claims or replica counts. */
const pick = fc.nat(11);
/** How far through a command's writes. */
const percent = fc.nat(99);
const meddling = fc.record({ what: weighted(MEDDLING), pick, percent });
const kill = fc.record({ percent, landed: fc.boolean(), gently: sometimes(25, fc.constant(true)) });
const stall = fc.record({ what: fc.constantFrom(...Object.keys(STALLS)), pick, percent });
const spare = fc.record({ comesLate: fc.boolean(), percent });
/** The first that the application can have is taken. */
const ailmentAmong = (among) => fc.record({ among, pick, lasts: fc.boolean() });
const ailment = ailmentAmong(
  fc.array(fc.constantFrom(...Object.keys(AILMENTS)), { minLength: 3, maxLength: 3 }),
);

const step = fc
  .record({
    before: sometimes(25, meddling),
    // The first that applies is run.
    commands: fc.array(weighted(COMMANDS), { minLength: 6, maxLength: 6 }),
    pick,
    dryRun: sometimes(10, fc.constant(true)),
    saved: sometimes(15, fc.constant(true)),
    labelled: sometimes(10, fc.constant(true)),
    rollsBack: sometimes(30, fc.constant(true)),
    during: sometimes(35, meddling),
    kill: sometimes(30, kill),
    stall: sometimes(10, stall),
    spare: sometimes(12, spare),
    afterFailure: sometimes(30, meddling),
    way: fc.constantFrom('resume', 'resume', 'resume', 'rollback', 'rollback', 'abandon'),
    keepsWrites: sometimes(35, fc.constant(true)),
    killAgain: sometimes(15, kill),
    oldManifest: sometimes(20, fc.constant(true)),
    again: sometimes(15, fc.constant(true)),
    paste: sometimes(20, pick),
    ailment: sometimes(20, ailment),
  })
  // A meddler who holds a write would use up the short timeout.
  .map((drawn) => (drawn.stall ? { ...drawn, during: undefined } : drawn));

const deployment = fc
  .constantFrom(1, 1, 1, 2, 3)
  .map((replicas) => ({ kind: 'Deployment', replicas, shared: replicas > 1 }));
const statefulSet = fc.record({
  kind: fc.constant('StatefulSet'),
  replicas: fc.constantFrom(1, 2, 2, 3),
  retention: sometimes(
    60,
    fc.record({ whenScaled: fc.constant('Delete'), whenDeleted: fc.constantFrom('Retain', 'Delete') }),
  ),
});

// Mostly short, since each command costs seconds of the lab's processor time.
const steps = fc
  .constantFrom(2, 2, 2, 2, 2, 2, 3, 3, 4)
  .chain((length) => fc.array(step, { minLength: length, maxLength: length }));

const anything = fc.record({
  start: fc
    .tuple(fc.oneof(deployment, statefulSet), sometimes(35, fc.constant(true)))
    .map(([start, roams]) => ({ ...start, roams })),
  steps,
  // Whether it ends by rolling back all that stands.
  ending: sometimes(50, fc.record({ before: sometimes(50, meddling), ailment: sometimes(25, ailment) })),
});

/** No meddling and no kill, so every command must succeed, and be undone. */
const quiet = anything.map(({ start, steps }) => ({
  start,
  steps: steps.map(({ commands, pick, dryRun, saved, again, paste, keepsWrites }) => ({
    commands,
    pick,
    dryRun,
    saved,
    again,
    paste,
    keepsWrites,
  })),
  ending: {},
  quiet: true,
}));

/** Rare by chance, and the costliest: whenScaled: Delete comes back early in a command that stops replicas. */
const policyReturns = fc
  .record({
    scenario: anything,
    replicas: fc.constantFrom(2, 2, 3),
    command: fc.constantFrom('move a workload', 'move a workload', 'move a claim', 'rebind --replace'),
    during: fc.record({
      what: fc.constantFrom('apply', 'set a retention policy'),
      pick,
      percent: fc.integer({ min: 15, max: 45 }),
    }),
  })
  .map(({ scenario: { steps, ending }, replicas, command, during }) => ({
    start: { kind: 'StatefulSet', replicas, retention: { whenScaled: 'Delete', whenDeleted: 'Retain' } },
    steps: steps.with(0, { commands: [command], pick: steps[0].pick, way: steps[0].way, during }),
    ending,
  }));

const MOVES = ['move a claim', 'move a workload', 'move a workload by snapshot'];
const REPLACES = ['restore --replace', 'restore a set', 'rebind --replace'];
const ownDisks = fc.oneof(fc.constant({ kind: 'Deployment', replicas: 1 }), statefulSet);

/** A step with one of these commands, and with no trouble but what is given. */
const only = (commands, trouble = {}) =>
  fc.record({
    commands: fc.constantFrom(...commands).map((one) => [one]),
    pick,
    way: fc.constantFrom('resume', 'rollback'),
    keepsWrites: fc.boolean(),
    ...trouble,
  });
const story = (about, ...some) =>
  fc.record({ about: fc.constant(about), start: ownDisks, steps: fc.tuple(...some) });
const always = fc.constant(true);

/** The ways to lose data that take several things in a row, and so are rare by chance. */
const STORIES = [
  story('cleanup after --replace', only(REPLACES), only(['cleanup'], { paste: sometimes(50, pick) })),
  story(
    'cleanup after a rollback',
    only(MOVES),
    only(['rollback'], { again: always }),
    only(['cleanup'], { paste: sometimes(50, pick) }),
  ),
  story('a stall', only([...MOVES, ...REPLACES], { stall, rollsBack: always }), only(['cleanup'])),
  story('a spare volume', only(['restore --replace', 'restore a set', 'move a claim'], { spare })),
  story(
    'advice after an interruption',
    only(['move a workload']),
    only(['snapshot --stop'], {
      kill: fc.record({ percent: fc.integer({ min: 20, max: 70 }), gently: always }),
      way: fc.constant('rollback'),
      again: always,
    }),
  ),
  story('pasted advice', only([...MOVES, ...REPLACES, 'snapshot --stop'], { again: always, paste: pick })),
];

const ONE_REPLICA = ['move a claim', 'restore --replace', 'rebind --replace', 'snapshot a claim --stop'];
const STOPPING = Object.keys(COMMANDS).filter((name) =>
  /^(migrate|rename|move|modify the class)|--stop|--replace|a set/.test(name),
);
const replicated = fc.record({
  kind: fc.constant('StatefulSet'),
  replicas: fc.constantFrom(2, 3),
  ordered: fc.boolean(),
});
const sharing = fc.constant({ kind: 'Deployment', replicas: 2, shared: true });

/** A command that stops pods meets the ailment, and so does its rollback. */
function ailing(about) {
  const drawn = ailmentAmong(fc.constant([about]));
  const commands = fc.shuffledSubarray(STOPPING, { minLength: STOPPING.length });
  return fc.record({
    about: fc.constant(about),
    start: fc.oneof(replicated, replicated, sharing),
    steps: fc.tuple(fc.record({ commands, pick, ailment: drawn })),
    ending: fc.record({ ailment: drawn }),
  });
}

const oneReplica = fc.record({
  about: fc.constant('one replica'),
  start: replicated,
  steps: fc.tuple(only(ONE_REPLICA, { kill: sometimes(50, kill), ailment: sometimes(35, ailment) })),
  ending: fc.constant({}),
});

const troubled = (commands) =>
  only(commands, {
    kill: sometimes(50, kill),
    during: sometimes(35, meddling),
    saved: sometimes(25, always),
    again: always,
  });

/** A disk keeps its volume's name through `modify`, which the commands before and after it must bear. */
const modified = fc.record({
  about: fc.constant('modify'),
  start: ownDisks,
  steps: fc.tuple(
    only(['move a claim', 'resize', 'retain', 'modify the attributes']),
    troubled(['modify the class of a claim', 'modify the class of a workload', 'modify the attributes']),
    only(['cleanup', 'retain --undo', 'move a claim']),
  ),
  ending: fc.constant({}),
});

/** A copy leaves the application on its own disks, whatever befalls it, and the next command must find no trace of it. */
const copied = fc.record({
  about: fc.constant('copy'),
  start: ownDisks,
  steps: fc.tuple(
    troubled(['copy a claim --stop', 'copy to another namespace --stop', 'copy from a snapshot']),
    only(['cleanup', 'retain', 'resize']),
  ),
  ending: fc.constant({}),
});
const describedAnew = fc
  .constantFrom(['awsElasticBlockStore', '--to-csi'], ['nfs', '--set'], ['local', '--node'])
  .chain(([byHand, flag]) =>
    fc.record({
      about: fc.constant(`modify ${flag}`),
      start: fc.constant({ kind: 'Deployment', replicas: 1, roams: true, byHand }),
      steps: fc.tuple(troubled([`modify ${flag}`]), only(['rename', 'cleanup', 'migrate, renaming'])),
      ending: fc.constant({}),
    }),
  );

const newManifests = fc.record({
  about: fc.constant('new manifests'),
  start: ownDisks,
  steps: fc.tuple(
    only(['migrate all that manifests change'], {
      kill: sometimes(50, kill),
      during: sometimes(35, meddling),
      saved: sometimes(20, always),
      again: sometimes(50, always),
    }),
  ),
  ending: fc.constant({}),
});

/** In turn, so that even the first few cases have one of each. */
const KINDS = [
  policyReturns,
  STORIES[1],
  quiet,
  ...STORIES.toSpliced(1, 1),
  ...Object.keys(AILMENTS).map(ailing),
  oneReplica,
  newManifests,
  modified,
  describedAnew,
  copied,
  ...Array(10).fill(anything),
];

/** A case is the same however many are drawn. */
export function drawScenarios(seed, count) {
  const sample = (kind) => [kind, fc.sample(kind, { seed, numRuns: count, unbiased: true })];
  const samples = new Map([...new Set(KINDS)].map(sample));
  return Array.from({ length: count }, (_, index) => samples.get(KINDS[index % KINDS.length])[index]);
}

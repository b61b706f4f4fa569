import fc from 'fast-check';
import { COMMANDS } from './commands.ts';
import { MEDDLING } from './meddling.ts';

const weighted = (table) =>
  fc.constantFrom(...Object.entries(table).flatMap(([name, { weight }]) => Array(weight).fill(name)));
const sometimes = (percent, arbitrary) =>
  fc.oneof({ weight: percent, arbitrary }, { weight: 100 - percent, arbitrary: fc.constant(undefined) });

/** Chooses among what there is at the time, such as claims or replica counts. */
const pick = fc.nat(11);
/** How far through a command's writes. */
const percent = fc.nat(99);
const meddling = fc.record({ what: weighted(MEDDLING), pick, percent });
const kill = fc.record({ percent, landed: fc.boolean() });

const step = fc.record({
  before: sometimes(25, meddling),
  // The first that applies is run.
  commands: fc.array(weighted(COMMANDS), { minLength: 6, maxLength: 6 }),
  pick,
  dryRun: sometimes(15, fc.constant(true)),
  saved: sometimes(20, fc.constant(true)),
  labelled: sometimes(10, fc.constant(true)),
  during: sometimes(35, meddling),
  kill: sometimes(25, kill),
  afterFailure: sometimes(30, meddling),
  way: fc.constantFrom('resume', 'resume', 'resume', 'rollback', 'rollback', 'abandon'),
  killAgain: sometimes(15, kill),
  oldManifest: sometimes(20, fc.constant(true)),
});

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
  ending: sometimes(50, fc.record({ before: sometimes(50, meddling) })),
});

/** No meddling and no kill, so every command must succeed, and be undone. */
const quiet = anything.map(({ start, steps }) => ({
  start,
  steps: steps.map(({ commands, pick, dryRun, saved }) => ({ commands, pick, dryRun, saved })),
  ending: {},
  quiet: true,
}));

/** Rare by chance, and the costliest: whenScaled: Delete comes back early in a command that stops several replicas. */
const policyReturns = fc
  .record({
    scenario: anything,
    replicas: fc.constantFrom(2, 2, 3),
    command: fc.constantFrom('move a claim', 'move a claim', 'rebind --replace'),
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

/** In turn, so that even the first few cases have one of each. */
const KINDS = [policyReturns, quiet, ...Array(10).fill(anything)];

/** A case is the same however many are drawn. */
export function drawScenarios(seed, count) {
  const sample = (kind) => [kind, fc.sample(kind, { seed, numRuns: count, unbiased: true })];
  const samples = new Map([...new Set(KINDS)].map(sample));
  return Array.from({ length: count }, (_, index) => samples.get(KINDS[index % KINDS.length])[index]);
}

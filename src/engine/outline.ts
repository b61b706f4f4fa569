import { address, refKey, spell, type Ref } from '../model/kinds.ts';
import { distinctBy } from '../model/lists.ts';
import {
  isDowntime,
  type Permission,
  type PlannedStep,
  type PublicPlan,
  type Stage,
  type Write,
} from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import { definitionOf } from '../steps/index.ts';
import { writing } from '../steps/step.ts';
import type { StepKey } from './events.ts';
import { objectsStamped, startsPods, type Direction } from './route.ts';

/** A step as it is shown. */
export interface OutlineStep {
  key: StepKey;
  action: string;
  description: string;
  downtime: boolean;
  kubectl: string[];
  writes: Write[];
}

export interface Itinerary {
  plan: PublicPlan;
  journal: Ref<'ConfigMap'>;
  direction: Direction;
  /** Whether the journal is yet to be created. */
  fresh: boolean;
  /** All of the direction's steps, and those of them that have work to do. */
  steps: PlannedStep[];
  pending: PlannedStep[];
  /** The stage at which the run picks up. */
  from: Stage;
  /** The workloads that it stamps first, so that no other operation changes them. */
  locks: PublicPlan['locks'];
}

function opening({ plan, journal, fresh, locks, steps }: Itinerary): OutlineStep {
  const stamped = fresh ? locks : distinctBy([...objectsStamped(plan, steps), ...locks], refKey);
  const writes = fresh ? [writing('create', journal), writing('create', { ...journal, kind: 'Secret' })] : [];
  const locking = fresh && plan.locks.length > 0 ? ` and lock ${plan.locks.map(spell).join(', ')}` : '';
  return {
    key: 'open',
    action: 'open-journal',
    description: fresh ? `Open a journal${locking}` : 'Take the journal over',
    downtime: false,
    kubectl: fresh
      ? plan.locks.map((lock) => shell`kubectl get ${address(lock)} -o yaml > ${`${lock.name}.saved.yaml`}`)
      : [],
    writes: [...writes, ...[journal, ...stamped].map((object) => writing('patch', object))],
  };
}

function closing({ plan, journal, direction, pending }: Itinerary): OutlineStep {
  const writes = [...(direction === 'abandon' ? [] : plan.handBack), journal].map((object) =>
    writing('patch', object),
  );
  return {
    key: 'close',
    action: 'close-journal',
    description: startsPods(pending)
      ? 'See that it runs on its data, and close the journal'
      : 'Close the journal',
    downtime: false,
    kubectl: [],
    writes,
  };
}

export function outline(itinerary: Itinerary): OutlineStep[] {
  const { plan, steps, pending } = itinerary;
  const restarts = startsPods(pending);
  const keys = new Map(steps.map((step, key) => [step, key]));
  const shown = pending.map((step): OutlineStep => {
    const definition = definitionOf(step);
    return {
      key: keys.get(step) ?? -1,
      action: step.action,
      description: definition.describe(step),
      downtime: restarts && isDowntime(step.stage),
      kubectl: definition.kubectl(step, plan.namespace),
      writes: definition.writes(step),
    };
  });
  return [opening(itinerary), ...shown, closing(itinerary)];
}

/** What it takes to run these steps. A new plan also needs what would undo it. */
export function permissionsFor(itinerary: Itinerary): Permission[] {
  const { plan, journal, fresh, pending } = itinerary;
  const steps = fresh ? [...plan.steps, ...plan.undo] : pending;
  const writes = [
    ...opening(itinerary).writes,
    ...steps.flatMap((step) => definitionOf(step).writes(step)),
    ...closing(itinerary).writes,
  ];
  const needed: Permission[] = [
    { verb: 'list', kind: 'ConfigMap', namespace: journal.namespace },
    // A create is authorised before its name is known.
    ...writes.flatMap((write): Permission[] => [
      write.verb === 'create' ? { ...write, name: undefined } : write,
      { ...write, verb: 'get' },
    ]),
    ...steps.flatMap((step) => definitionOf(step).reads(step, plan.namespace)),
  ];
  return distinctBy(needed, ({ verb, name = '', ...object }) => `${verb} ${refKey({ ...object, name })}`);
}

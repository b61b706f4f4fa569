import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readLabLog } from '../../lab/nodes/lab-log.ts';
import { PV } from '../support/expectations.ts';

// A record is a line of a disk's lab.log. Each pod appends its own in order, so a set of records is a Map from a pod's
// uid to how many of its first records are meant.

/** All that a pod has written, and will write. */
const ALL = Infinity;

export function recordsIn(folder) {
  const records = new Map();
  for (const { podUid } of readLabLog(folder)) records.set(podUid, (records.get(podUid) ?? 0) + 1);
  return records;
}

function union(...sets) {
  const records = new Map();
  for (const [uid, count] of sets.flatMap((set) => [...set]))
    records.set(uid, Math.max(count, records.get(uid) ?? 0));
  return records;
}

const allOf = (writers) => writers.map(({ uid }) => [uid, ALL]);

/**
 * The model of the data: which records were acknowledged, and where each must be. It goes by the disks, the nodes'
 * ledger and the command lines, and reads nothing that the plugin has stored or said.
 */
export class Records {
  /** By ordinal, exactly what that disk of the application must hold. */
  due = new Map();
  /** What must be on some volume: all that was acknowledged, less what `--discard-data` has given up. */
  kept = new Map();
  /** By uid, the `name`, `volume` and `count` of what the test has written in someone else's name. */
  others = new Map();
  /** The volumes of those that the application must never mount. */
  foreign = new Set();

  constructor(lab, pods) {
    Object.assign(this, { lab, pods });
  }

  /** Puts someone else's records on a volume, and returns them. */
  plant(volume, name) {
    const folder = this.lab.disk(volume);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'lab.log'), `1 ${name} ${volume}\n2 ${name} ${volume}\n`);
    this.others.set(volume, { name, volume, count: 2 });
    this.kept.set(volume, ALL);
    return recordsIn(folder);
  }

  /** For `--discard-data`: gives up what is on this volume and on no other. */
  async discard(volume) {
    const { on } = this.read();
    const rest = union(...(await this.existingVolumes()).filter((one) => one !== volume).map(on));
    for (const [uid, count] of on(volume))
      if (this.kept.has(uid) && count > (rest.get(uid) ?? 0)) this.kept.set(uid, rest.get(uid) ?? 0);
  }

  /**
   * Takes in what was written since the last look, and asserts that each disk holds what it must.
   * @param disks By ordinal, the `claim` and `volume` that the application has now.
   * @param swaps By ordinal, the `volume` that the operation in hand leaves, and the records that a `--replace` `brings`.
   * @param discardsWrites That operation was rolled back with `--discard-writes`.
   * @param isMeddled Someone may have started the application on a blank claim of their own making.
   */
  async expectOn(disks, { swaps, discardsWrites, isMeddled } = {}) {
    const reading = this.read();
    const { writers, on } = reading;
    const fresh = [...writers.values()].filter(({ uid, wasReady }) => wasReady && !this.kept.has(uid));
    // What was written on such a claim can join no other history, so it only has to be kept.
    const isStray = ({ volume }) => isMeddled && ![...on(volume).keys()].some((uid) => this.kept.has(uid));

    const due = new Map();
    for (const [ordinal, { volume }] of disks) {
      const own = fresh.filter((one) => one.ordinal === ordinal && (one.volume === volume || !isStray(one)));
      // A replica that is new to the application may find the claim that it had under an earlier workload.
      const before =
        this.due.get(ordinal) ?? [...on(volume)].filter(([uid]) => writers.get(uid)?.ordinal === ordinal);
      const swap = swaps?.get(ordinal);
      due.set(
        ordinal,
        swap ? dueAfter(swap, volume, before, own, discardsWrites) : union(before, allOf(own)),
      );
      if (swap?.volume === volume) swaps.delete(ordinal);
    }
    this.due = due;
    this.kept = union(this.kept, allOf(fresh));

    await this.expectKept(reading);
    for (const [ordinal, disk] of disks) expectExactly(due.get(ordinal), disk, reading);
  }

  /** What holds at every moment, even while the application is down. */
  async expectKept({ writers, on } = this.read()) {
    for (const { name, ordinal, volume } of writers.values())
      if (ordinal !== undefined && this.foreign.has(volume))
        expect.fail(`foreign-data: pod/${name} ran on pv/${volume}, which is someone else's`);
    const anywhere = union(...(await this.existingVolumes()).map(on));
    const lost = missing(this.kept, anywhere, writers);
    if (lost) expect.fail(`lost-records: no volume has ${lost}`);
  }

  async existingVolumes() {
    const names = new Set([...this.lab.ledger().map(({ volume }) => volume), ...this.others.keys()]);
    const found = await Promise.all([...names].map((name) => this.lab.api.find(PV, name)));
    return found.flatMap((volume) => volume?.metadata.name ?? []);
  }

  /** The `writers` by uid, and what is `on` a volume. Each disk is read once, since pods go on writing. */
  read() {
    const ledger = this.lab.ledger();
    const logs = new Map();
    const on = (volume) => logs.get(volume) ?? logs.set(volume, recordsIn(this.lab.disk(volume))).get(volume);
    const writers = new Map(this.others);
    // An unmount comes after its mount, and has the node's own count, which outlives the disk.
    for (const { podUid, volume, lines } of ledger) {
      const pod = this.pods.all.get(podUid);
      if (pod) writers.set(podUid, { ...pod, volume, count: lines ?? on(volume).get(podUid) ?? 0 });
    }
    return { writers, on };
  }
}

/** What a disk must hold after an operation that was to change its volume, or after the rollback of one. */
function dueAfter(swap, volume, before, fresh, discardsWrites) {
  const onOld = allOf(fresh.filter((one) => one.volume === swap.volume));
  const onNew = allOf(fresh.filter((one) => one.volume !== swap.volume));
  const isFirstLook = !swap.left;
  swap.left = union(swap.left ?? before, onOld);
  if (volume !== swap.volume)
    return isFirstLook && swap.brings ? union(swap.brings, onNew) : union(before, onOld, onNew);
  const since = [...before].filter(([uid]) => !swap.brings?.has(uid));
  return discardsWrites ? swap.left : union(swap.left, since, onNew);
}

function describe(from, to, { name = 'an unknown writer', volume }) {
  return `records ${from + 1} to ${to} of ${name}${volume ? `, written on pv/${volume}` : ''}`;
}

function missing(wanted, found, writers) {
  const gaps = [...wanted].flatMap(([uid, most]) => {
    const [writer, has] = [writers.get(uid), found.get(uid) ?? 0];
    const count = Math.min(most, writer.count);
    return has < count ? describe(has, count, writer) : [];
  });
  return gaps.join('; ');
}

function expectExactly(due, { claim, volume }, { writers, on }) {
  const disk = `pvc/${claim} on pv/${volume}`;
  const lacks = missing(due, on(volume), writers);
  if (lacks) expect.fail(`older-data: ${disk} lacks ${lacks}`);
  const extra = [...on(volume)].flatMap(([uid, count]) => {
    const [writer = {}, most] = [writers.get(uid), due.get(uid) ?? 0];
    return count > most && writer.wasReady !== false ? describe(most, count, writer) : [];
  });
  if (extra.length > 0) expect.fail(`wrong-data: ${disk} should not have ${extra.join('; ')}`);
}

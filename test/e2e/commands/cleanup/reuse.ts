import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { claim, inPhase, isBound, pointAt } from '../../support/by-hand.ts';
import { expectExit, isHeartbeat, journalsOf, PV, PVC } from '../../support/expectations.ts';
import { classWith, idleClaim } from '../../support/moving.ts';

async function claimByHand(disks, volume) {
  const name = disks.newName();
  const { storageClassName } = (await disks.lab.api.get(PV, volume)).spec;
  await disks.lab.api.create(claim(name, { volumeName: volume, storageClassName }));
  return name;
}

async function bindByHand(disks, volume) {
  const name = await claimByHand(disks, volume);
  await pointAt(disks.lab, volume, name);
  disks.retired.delete(volume);
  disks.strangers.add(volume);
  disks.write(volume);
  return name;
}

async function deleteClaim({ lab }, name, volume) {
  await lab.api.remove(PVC, name);
  await lab.api.until(PV, volume, inPhase('Released'));
}

/**
 * What people do around a clean-up. `run` gets a retired volume. Only what `changesVolume` can be noticed in the moment
 * between the last look and the write.
 */
export const ACTIONS = {
  move: {
    async run(disks, _, pick) {
      const names = [...(await disks.bound()).keys()].filter((name) => name.startsWith('data-'));
      const name = names[pick % names.length];
      if (name) await disks.replaceVolume(name, `move pvc/${name} --class ${await disks.otherClassOf(name)}`);
    },
  },
  'roll back': {
    changesVolume: true,
    async run(disks, volume) {
      const name = (await disks.lab.api.get(PV, volume)).spec.claimRef.name;
      const isOwn = (one) => one.state === 'completed' && one.name.startsWith(`storage-pvc-${name}.`);
      const newest = (await journalsOf(disks.lab)).findLast(isOwn);
      if (newest) await disks.replaceVolume(name, `rollback ${newest.name} --discard-writes`);
    },
  },
  rebind: {
    changesVolume: true,
    async run(disks, volume) {
      if (!(await disks.plugin(`rebind pv/${volume} ${disks.newName()}`))) return;
      disks.retired.delete(volume);
      disks.write(volume);
    },
  },
  'bind by hand': { changesVolume: true, run: bindByHand },
  'use by hand, and release again': {
    changesVolume: true,
    run: async (disks, volume) => deleteClaim(disks, await bindByHand(disks, volume), volume),
  },
  'make available': {
    changesVolume: true,
    async run(disks, volume) {
      disks.lab.excuse(volume, 'unclaimed');
      // In a class of its own, so that no move gets it.
      const spec = { claimRef: null, storageClassName: disks.lab.uniqueName('spare') };
      await disks.lab.api.patch(PV, volume, { spec });
      disks.retired.delete(volume);
    },
  },
  'name it in a claim': {
    async run(disks, volume) {
      await claimByHand(disks, volume);
      disks.wanted.add(volume);
    },
  },
  'give its disk a second volume': {
    async run(disks, volume) {
      const { csi, accessModes, capacity } = (await disks.lab.api.get(PV, volume)).spec;
      const [name, { namespace }] = [disks.lab.uniqueName('twin'), disks.lab];
      const spec = { csi, accessModes, capacity, claimRef: { namespace, name: 'later' } };
      await disks.lab.api.create({ kind: PV, metadata: { name }, spec });
      disks.wanted.add(volume);
    },
  },
  "delete its successor's claim": {
    async run(disks, volume) {
      const last = disks.lastOf(volume);
      const [name] = [...(await disks.bound())].find(([, own]) => own === last) ?? [];
      const policy = name && (await disks.lab.api.get(PV, last)).spec.persistentVolumeReclaimPolicy;
      if (policy === 'Retain') await deleteClaim(disks, name, last);
    },
  },
};

/** A model of which disks nobody has any more. It knows nothing of the plugin's annotations. */
export class Disks {
  story = [];
  /** By volume, the one that an operation has put in its place. */
  retired = new Map();
  /** The retired volumes that someone has laid claim to without changing them. */
  wanted = new Set();
  /** The volumes that a rollback has left, with writes that no other has. */
  onlyCopies = new Set();
  /** The volumes that someone has bound by hand, and may have wiped. */
  strangers = new Set();
  /** What each disk that has not been destroyed must hold. */
  texts = new Map();

  constructor(lab) {
    this.lab = lab;
  }

  async begin() {
    this.classes = [await classWith(this.lab, {}), await classWith(this.lab, {})];
    for (const name of ['data-a', 'data-b'])
      this.write((await idleClaim(this.lab, name, this.classes[0])).volume);
  }

  newName() {
    return `reused-${this.story.length}`;
  }

  write(volume) {
    this.texts.set(volume, `written to ${volume} at ${this.story.length}`);
    writeFileSync(join(this.lab.disk(volume), 'seed.txt'), this.texts.get(volume));
  }

  async bound() {
    const claims = (await this.lab.api.list(PVC)).filter(
      (one) => isBound(one) && !one.metadata.deletionTimestamp,
    );
    return new Map(claims.map(({ metadata, spec }) => [metadata.name, spec.volumeName]));
  }

  async otherClassOf(name) {
    const { storageClassName } = (await this.lab.api.get(PVC, name)).spec;
    return this.classes.find((one) => one !== storageClassName);
  }

  lastOf(volume) {
    return this.retired.has(volume) ? this.lastOf(this.retired.get(volume)) : volume;
  }

  /** Resolves to whether it ran; it may be refused. */
  async plugin(line) {
    const result = await this.lab.storage(`${line} --yes --timeout 90s`);
    this.story.push(`$ ${line}: ${result.code}\n${result.stderr}`);
    if (result.code !== 3) expectExit(result);
    return result.code === 0;
  }

  async replaceVolume(name, line) {
    const before = (await this.bound()).get(name);
    if (!before || !(await this.plugin(line))) return;
    const after = (await this.bound()).get(name);
    await this.lab.api.until(PV, before, inPhase('Released'));
    this.retired.delete(after);
    this.retired.set(before, after);
    if (line.startsWith('rollback')) this.onlyCopies.add(before);
    this.write(after);
  }

  /** On `volume`, or else on one of those that are retired. */
  async act({ name, pick }, volume) {
    const candidates = [...this.retired.keys()].filter((one) => !this.wanted.has(one));
    volume ??= candidates[pick % candidates.length];
    this.story.push(`${name}: ${volume}`);
    if (volume || name === 'move') await ACTIONS[name].run(this, volume, pick);
  }

  async nobodyHas() {
    const inUse = new Set((await this.bound()).values());
    const hasCopy = (one) =>
      this.retired.has(one)
        ? !this.onlyCopies.has(one) && hasCopy(this.retired.get(one))
        : inUse.has(one) && !this.strangers.has(one);
    return [...this.retired.keys()].filter((one) => !this.wanted.has(one) && hasCopy(one));
  }

  /** Runs it to its end. It may destroy only what nobody has; undisturbed, it must destroy all of that. */
  async cleanUp({ during, moment, isKilled }) {
    const isLate = moment === 'after the last look' && ACTIONS[during?.name]?.changesVolume;
    const deletes = ({ body }) => JSON.stringify(body).includes('"Delete"');
    let [acting, mayGo] = [undefined, await this.nobodyHas()];
    const via = await this.lab.proxy(async (request, exchange) => {
      if (!request.isWrite || isHeartbeat(request)) return;
      const volume = request.resource === 'persistentvolumes' && deletes(request) ? request.name : undefined;
      if (during && (volume || !isLate))
        await (acting ??= this.act(during, volume).then(async () => (mayGo = await this.nobodyHas())));
      if (!isKilled || !volume) return;
      await exchange.forward();
      run.kill('SIGKILL');
      exchange.reset();
    });
    this.story.push(`$ cleanup, ${JSON.stringify({ during, moment, isKilled })}`);
    const run = this.lab.spawnStorage('cleanup --yes --request-timeout 4m', { via });
    const first = await run.result;
    const result = first.code === 137 ? await this.lab.storage('cleanup --yes') : first;
    this.story.push(first.stderr, result.stdout);
    expectExit(result);

    const destroyed = [...this.texts.keys()].filter((volume) => !existsSync(this.lab.disk(volume)));
    expect(mayGo, 'the disks that nobody has').toEqual(expect.arrayContaining(destroyed));
    if (!acting) expect(destroyed.toSorted(), 'the disks that it destroyed').toEqual(mayGo.toSorted());
    for (const volume of destroyed) {
      this.lab.expectDestroyed(volume);
      for (const map of [this.texts, this.retired]) map.delete(volume);
    }
    for (const [volume, text] of this.texts)
      expect(readFileSync(join(this.lab.disk(volume), 'seed.txt'), 'utf8')).toBe(text);
  }
}

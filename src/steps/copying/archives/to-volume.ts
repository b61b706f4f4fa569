import { createHash } from 'node:crypto';
import { Failure } from '../../../lib/errors.ts';
import { groupBy, sum } from '../../../lib/lists.ts';
import { Batches } from './batches.ts';
import { blocksOf, checksumOf, HOLE_BYTES, isZero, tapped } from './bytes.ts';
import { differences, isSame } from './compare.ts';
import { Omissions, someOf, TOP, type Entry, type Member } from './entries.ts';
import { ask, meter, type Copied, type RemoteVolume } from './remote-volume.ts';
import { membersOf, type LocalSource } from './sources.ts';
import {
  abilitiesOf,
  keptAttributes,
  NEEDS_ATTRIBUTE_TOOLS,
  surveyVolume,
  type Abilities,
  type Survey,
} from './survey.ts';
import { Tree } from './tree.ts';

/** A file up to this size is held in memory and sent through tar, which takes the pod no process of its own. */
const SMALL_BYTES = 4 * 2 ** 20;

/** One pass over the source, which sends what the volume does not hold yet. */
class Round {
  readonly tree = new Tree();
  readonly omissions = new Omissions();
  private readonly batches: Batches;

  /** `held` loses each path that the source has, so what is left in the end is not wanted. */
  constructor(
    private readonly volume: RemoteVolume,
    private readonly abilities: Abilities,
    private readonly held: Survey,
  ) {
    this.batches = new Batches(volume);
  }

  async run(source: LocalSource, bytes: number | undefined): Promise<void> {
    const count = meter(this.volume, bytes);
    // Links and the like are made last, so none is there while anything else is written.
    const others = [...this.held.values()].filter(({ type }) => type !== 'File' && type !== 'Directory');
    await this.batches.onEach(
      'rm -f',
      others.map(({ path }) => path),
    );
    for await (const { entry, content } of membersOf(source, this.omissions))
      for (const added of this.tree.add(entry))
        await this.take({ entry: added, content: tapped(content, count) });
    this.held.delete(TOP);
    await this.batches.onEach('rm -rf', [...this.held.keys()]);
    // If a batch were repeated after the links are made, its paths might lead through them.
    await this.batches.flush();
    await this.finish();
  }

  private async take({ entry, content }: Member): Promise<void> {
    const { path, type, mode } = entry;
    const { owners, attributes } = this.abilities;
    const cannotSet = path === TOP && !owners ? 'which only root can give to the top folder' : undefined;
    entry.attributes = keptAttributes(entry, this.omissions, attributes ? cannotSet : NEEDS_ATTRIBUTE_TOOLS);
    const found = this.held.get(path);
    this.held.delete(path);
    if (found && found.type !== type) await this.batches.onEach('rm -rf', [path]);
    if (found?.type === 'Directory' && type === 'Directory' && !owners && path !== TOP)
      await this.batches.onEach('chmod u+rwx', [path]);
    const begun = found?.type === 'File' ? found : undefined;
    if (type === 'File')
      await (entry.size <= SMALL_BYTES
        ? this.sendSmall(entry, content, begun)
        : this.sendLarge(entry, content, begun));
    if (type === 'Directory' && path !== TOP) await this.batches.create({ ...entry, mode: mode | 0o700 });
  }

  private async sendSmall(entry: Entry, content: Member['content'], found: Entry | undefined): Promise<void> {
    const blocks: Buffer[] = [];
    // Each block is copied, since it may be a small part of a large buffer that a batch would keep in memory.
    for await (const block of blocksOf(content)) blocks.push(Buffer.from(block));
    entry.checksum = await checksumOf(blocks);
    if (isSame({ ...entry, attributes: undefined }, found, this.abilities)) return;
    const hasHole = blocks.some((block) => block.length === HOLE_BYTES && isZero(block));
    // A write by anyone but root clears the set-id bits, which tar may not set again.
    await (hasHole || entry.mode & 0o6000
      ? this.sendLarge(entry, blocks, undefined)
      : this.batches.create(entry, blocks));
  }

  /** What an earlier attempt has written of the file is taken on trust here. The verification finds out. */
  private async sendLarge(entry: Entry, content: Member['content'], found: Entry | undefined): Promise<void> {
    const kept = found && found.size <= entry.size ? found.size : 0;
    if (kept === 0) await this.batches.beginFile(entry.path);
    const hash = createHash('sha256');
    let index = 0;
    for await (const block of blocksOf(content)) {
      hash.update(block);
      if (index * HOLE_BYTES + block.length > kept && !isZero(block))
        await this.batches.writeBlock(entry.path, index, block);
      index += 1;
    }
    entry.checksum = hash.digest('hex');
    await this.batches.finishFile(entry);
  }

  private async finish(): Promise<void> {
    const { tree, batches, abilities } = this;
    for (const entry of tree.of('Link', 'FIFO', 'CharacterDevice', 'BlockDevice', 'SymbolicLink'))
      await batches.create(entry);
    // BusyBox's tar gives a symbolic link neither its owner nor its time.
    const commandsFor = ({ uid, gid, mtime }: Entry): string[] => [
      ...(abilities.owners ? [`chown -h ${uid}:${gid}`] : []),
      `touch -h -d @${mtime}`,
    ];
    for (const [command, links] of groupBy(tree.of('SymbolicLink'), commandsFor))
      await batches.onEach(
        command,
        links.map(({ path }) => path),
      );
    const folders = tree.of('Directory').filter(({ path }) => path !== TOP || abilities.owners);
    // Its tar may also leave a folder's mode alone, and makes links at its very end, which would change a folder's time.
    for (const [mode, same] of groupBy(folders, (folder) => [folder.mode.toString(8).padStart(5, '0')]))
      await batches.onEach(
        `chmod ${mode}`,
        same.map(({ path }) => path),
      );
    for (const entry of folders) await batches.create(entry);
    // These come last, since a change of the owner takes a file's capabilities away.
    for (const entry of tree.entries.values()) if (entry.attributes) await batches.setAttributes(entry);
    await batches.flush();
    if (!abilities.owners)
      this.omissions.add("owners, and the top folder's mode, since the pod is not root", undefined, 0);
  }
}

/** Removes the files that differ, so that the next round or the next run sends them whole. */
async function discard(volume: RemoteVolume, survey: Survey, differing: string[]): Promise<void> {
  const files = differing.filter((path) => survey.get(path)?.type === 'File');
  const batches = new Batches(volume);
  await batches.onEach('rm -f', files);
  await batches.flush();
  for (const path of files) survey.delete(path);
}

/** Makes the volume equal to the source, flushes it, and reads it back. `bytes` is for the progress bar. */
export async function importToVolume(
  volume: RemoteVolume,
  source: LocalSource,
  bytes?: number,
): Promise<Copied> {
  const abilities = await abilitiesOf(volume);
  await ask(volume, ['remove_lost_and_found']);
  volume.report('looking at what the volume holds already');
  let survey = await surveyVolume(volume, abilities);
  for (let mayRepeat = source.kind !== 'stream'; ; mayRepeat = false) {
    const round = new Round(volume, abilities, survey);
    await round.run(source, bytes);
    volume.report('comparing checksums');
    await ask(volume, ['flush_volume']);
    survey = await surveyVolume(volume, abilities);
    const differing = differences(round.tree, survey, abilities);
    const sizes = round.tree.of('File').map(({ size }) => size);
    if (differing.length === 0)
      return { files: sizes.length, bytes: sum(sizes), changed: 0, notes: round.omissions.notes };
    await discard(volume, survey, differing);
    if (!mayRepeat) throw new Failure(`The copy differs from its source: ${someOf(differing)}.`);
  }
}

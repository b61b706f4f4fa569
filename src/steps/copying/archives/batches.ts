import { sum } from '../../../lib/lists.ts';
import { HOLE_BYTES } from './bytes.ts';
import { bytesOf, type Entry } from './entries.ts';
import { ask, type RemoteVolume } from './remote-volume.ts';
import { END_OF_ARCHIVE, headersOf, padding } from './tar-write.ts';

/** One batch is in memory while it is sent, and the next is filled meanwhile. */
const BATCH_BYTES = 16 * 2 ** 20;
/** A command takes the pod as long as about this many bytes do. */
const COMMAND_BYTES = 16 * 1024;
const PATHS_PER_COMMAND = 25;

/** A path as one word of the shell, which is no option either. */
function word(path: string): string {
  return `'./${path.replaceAll("'", `'\\''`)}'`;
}

/** As setfattr reads a name. */
function escaped(name: string): string {
  return name.replace(/[^\w./]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
}

/** A command of archive.sh. If it has `data`, the length of that is its last argument. */
interface Command {
  text: string;
  data: Buffer[];
  /** What may be added to its data: further entries, or the block that follows in the same file. */
  continuesWith?: string;
}

/**
 * Changes a volume, by batches of commands for `apply_batch`. A batch is safe to repeat, and is kept until the pod has
 * confirmed it. So a lost connection costs one batch, even if the source cannot be read twice.
 */
export class Batches {
  private commands: Command[] = [];
  private weight = 0;
  private sending: Promise<unknown> = Promise.resolve();

  constructor(private readonly volume: RemoteVolume) {}

  /** The pod's tar gets only headers that are written here, and never those of a foreign archive. */
  create(entry: Entry, content: Buffer[] = []): Promise<void> {
    const data = [headersOf(entry), ...content, padding(entry.size)];
    return this.add({ text: 'unpack_entries', data, continuesWith: 'entries' }, 'entries');
  }

  /** `index` counts in `HOLE_BYTES`. */
  writeBlock(path: string, index: number, block: Buffer): Promise<void> {
    const next = `${index * HOLE_BYTES + block.length} ${path}`;
    const command = { text: `write_part ${word(path)} ${index}`, data: [block], continuesWith: next };
    return this.add(command, `${index * HOLE_BYTES} ${path}`);
  }

  beginFile(path: string): Promise<void> {
    return this.add({ text: `rm -f ${word(path)}; : >${word(path)}`, data: [] });
  }

  finishFile({ path, size, uid, gid, mode, mtime }: Entry): Promise<void> {
    return this.add({
      text: `finish_file ${word(path)} ${size} ${uid}:${gid} ${mode.toString(8)} ${mtime}`,
      data: [],
    });
  }

  setAttributes({ path, attributes = {} }: Entry): Promise<void> {
    const lines = Object.entries(attributes).map(
      ([name, value]) => `${escaped(name)}=${value === '' ? '""' : `0x${bytesOf(value).toString('hex')}`}\n`,
    );
    const data = [bytesOf(`# file: ./${escaped(path)}\n${lines.join('')}\n`)];
    return this.add({ text: 'set_attributes', data, continuesWith: 'attributes' }, 'attributes');
  }

  /** `command` is our own text, to which the paths are added. */
  async onEach(command: string, paths: string[]): Promise<void> {
    for (let at = 0; at < paths.length; at += PATHS_PER_COMMAND)
      await this.add({
        text: [command, ...paths.slice(at, at + PATHS_PER_COMMAND).map(word)].join(' '),
        data: [],
      });
  }

  /** Resolves when the pod has done all that was asked so far. */
  async flush(): Promise<void> {
    await this.send();
    await this.sending;
  }

  private async add(command: Command, continues?: string): Promise<void> {
    const last = this.commands.at(-1);
    if (continues !== undefined && last?.continuesWith === continues) {
      last.data.push(...command.data);
      last.continuesWith = command.continuesWith;
    } else {
      this.commands.push(command);
      this.weight += COMMAND_BYTES + command.text.length;
    }
    this.weight += sum(command.data.map(({ length }) => length));
    if (this.weight >= BATCH_BYTES) await this.send();
  }

  private async send(): Promise<void> {
    await this.sending;
    const { commands } = this;
    if (commands.length === 0) return;
    [this.commands, this.weight] = [[], 0];
    const lines = commands.map(({ text, data, continuesWith }) => {
      if (continuesWith === 'entries') data.push(END_OF_ARCHIVE);
      return data.length > 0 ? `${text} ${sum(data.map(({ length }) => length))}\n` : `${text}\n`;
    });
    const script = bytesOf(lines.join(''));
    this.sending = ask(
      this.volume,
      ['apply_batch', `${script.length}`],
      [script, ...commands.flatMap(({ data }) => data)],
    );
    // Its failure is thrown by the next call, and must not count as unhandled until then.
    this.sending.catch(() => undefined);
  }
}

import { Failure } from '../../lib/errors.ts';

const MAX_IN_A_ROW = 5;
/** More than the lists of files that an attempt usually sends before it gets to the data. */
const PROGRESS_BYTES = 64 * 2 ** 20;
const MAX_IN_ALL = 200;

/** Decides whether a copy goes on after its connection was lost. */
export class Drops {
  /** The bytes that were carried since the latest drop. */
  carried = 0;
  private inARow = 0;
  private inAll = 0;

  /** Counts a drop. Returns false if so many have come with no progress between them that the next try is no use. */
  allowAnother(): boolean {
    this.inARow = this.carried >= PROGRESS_BYTES ? 1 : this.inARow + 1;
    this.carried = 0;
    return ++this.inAll < MAX_IN_ALL && this.inARow < MAX_IN_A_ROW;
  }

  failure(what: string, cause: string): Failure {
    return new Failure(`${what} lost its connection ${this.inAll} times. ${cause}`, [
      'Check the network, whether a proxy in front of the API server limits WebSockets, and whether a mount hangs.',
    ]);
  }
}

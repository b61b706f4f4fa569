import { NoTokenInFile, type Credentials } from './credentials.ts';

/** Obtains credentials once for any number of parallel requests, and again when they expire or are rejected. */
export class CredentialCache {
  private held?: Credentials;
  private rejected?: Credentials;
  private pending?: Promise<Credentials>;

  constructor(private readonly obtain: () => Promise<Credentials>) {}

  async current(): Promise<Credentials> {
    const { held } = this;
    return held && Date.now() < (held.expires ?? Infinity) ? held : this.refresh();
  }

  reject(credentials: Credentials): void {
    this.rejected = credentials;
  }

  /** True if the credentials now differ from the rejected ones. Another request may have renewed them already. */
  async renew(): Promise<boolean> {
    const old = this.rejected ?? this.held;
    if (!same(old, this.held)) return true;
    return !same(old, await this.refresh());
  }

  private refresh(): Promise<Credentials> {
    this.pending ??= this.obtain()
      .then((credentials) => (this.held = credentials))
      .catch((error: unknown) => {
        // The old token may still be good. If not, the request is retried after its 401, and reads the file again.
        if (error instanceof NoTokenInFile && this.held) return this.held;
        throw error;
      })
      .finally(() => (this.pending = undefined));
    return this.pending;
  }
}

function same(a?: Credentials, b?: Credentials): boolean {
  const one = a?.request;
  const other = b?.request;
  return (
    one?.headers.Authorization === other?.headers.Authorization && String(one?.cert) === String(other?.cert)
  );
}

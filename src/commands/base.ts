import { Command, type Interfaces } from '@oclif/core';
import type { Session } from '../flows/session.ts';
import { Failure } from '../model/errors.ts';
import { Terminal } from '../ui/terminal.ts';
import { connectionFlags, milliseconds } from './flags.ts';

type ConnectionFlags = Partial<Interfaces.InferredFlags<typeof connectionFlags>> & { output?: string };

function flagsThatChoseTheCluster(flags: ConnectionFlags): string[] {
  return (['kubeconfig', 'context', 'cluster', 'user', 'as', 'as-uid', 'as-group'] as const).flatMap((flag) =>
    [flags[flag] ?? []].flat().map((value) => `--${flag}=${value}`),
  );
}

/** A command ends with an exit status, and with one clear message if it fails. */
export abstract class StorageCommand extends Command {
  protected async withTerminal(
    flags: ConnectionFlags,
    work: (terminal: Terminal) => Promise<number>,
  ): Promise<void> {
    const terminal = new Terminal({
      output: flags.output,
      verbose: flags.verbose,
      connectionFlags: flagsThatChoseTheCluster(flags),
    });
    try {
      process.exitCode = await work(terminal);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      process.exitCode = await terminal.endWith(error);
    }
  }
}

export abstract class ClusterCommand extends StorageCommand {
  static override baseFlags = connectionFlags;

  protected withCluster(flags: ConnectionFlags, work: (session: Session) => Promise<number>): Promise<void> {
    return this.withTerminal(flags, async (terminal) => {
      const { openSession } = await import('../flows/session.ts');
      const requestTimeoutMs = milliseconds('request-timeout', flags['request-timeout'] ?? '0');
      const session = await openSession(
        terminal,
        { ...flags, asGroups: flags['as-group'], asUid: flags['as-uid'] },
        requestTimeoutMs,
      );
      return work(session).finally(() => session.cluster.close());
    });
  }
}

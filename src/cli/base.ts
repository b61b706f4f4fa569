import { stripVTControlCharacters } from 'node:util';
import { Command, Errors, type Interfaces } from '@oclif/core';
import type { SavedPlan } from '../engine/plan/saved.ts';
import { Cluster } from '../kube/client/cluster.ts';
import { connect } from '../kube/connection/connect.ts';
import type { Transport } from '../kube/connection/transport.ts';
import { EXIT, Failure, Refusal, UsageError } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { connectionFlags, milliseconds, type WriteOptions } from './flags.ts';
import { validName } from './targets.ts';
import { Terminal } from './views/terminal.ts';

/** A saved plan that is being applied, and the flags of `apply` that are never stored in the plan. */
export interface Applying extends Pick<WriteOptions, 'until' | 'confirmedStopped'> {
  plan: SavedPlan;
  skipChanged?: boolean;
}

export interface Session {
  cluster: Cluster;
  terminal: Terminal;
  /** Connects to another context of the same kubeconfig, as that context's own user. No other flag applies to it. */
  connectTo: (context: string) => Promise<Cluster>;
  /** The command, its flags as `--flag` or `--flag=value`, and after `--` its operands. */
  commandLine: string[];
  applying?: Applying;
  /** The wizard's own way to ask whether to go ahead, from which Escape leads back to its questions. */
  askToConfirm?: (question: string) => Promise<boolean>;
}

type ConnectionFlags = Partial<Interfaces.InferredFlags<typeof connectionFlags>> & { output?: string };

/**
 * The flags that say how to run a request, which advice to run it again keeps. It does not keep `--yes`, nor `--dry-run`:
 * a dry run exits 0, and the user would go on as if the advice had been carried out.
 */
const REPEATED_FLAG =
  /^--(out|request-timeout|label|timeout|confirm-stopped|until|parallel|keep-going|rollback-on-failure)(=|$)/;

function flagsThatChoseTheCluster(flags: ConnectionFlags): string[] {
  return (['kubeconfig', 'context', 'cluster', 'user', 'as', 'as-uid', 'as-group'] as const).flatMap((flag) =>
    [flags[flag] ?? []].flat().map((value) => `--${flag}=${value}`),
  );
}

/** Exit status 3 promises that nothing was written, so in every command a refusal after a write is a failure. */
async function refusingOnlyUnwritten(cluster: Cluster, work: Promise<number>): Promise<number> {
  try {
    const status = await work;
    return status === EXIT.refused && cluster.hasWritten ? EXIT.failed : status;
  } catch (error) {
    throw error instanceof Refusal && cluster.hasWritten ? new Failure(error.message, error.next) : error;
  }
}

/** A command ends with an exit status, and with one clear message if it fails. */
export abstract class StorageCommand extends Command {
  override async init(): Promise<void> {
    // oclif would take a missing operand from stdin, so `echo y | kubectl storage migrate` would migrate "y".
    for (const operand of Object.values(this.ctor.args)) operand.ignoreStdin = true;
    await super.init();
  }

  /** Turns a complaint of oclif's parser into a usage error. */
  protected override catch(error: Error): never {
    if (!(error instanceof Errors.CLIError)) throw error;
    const message = stripVTControlCharacters(error.message).replace('See more help with --help', '');
    throw new UsageError(message.replace(/\s+/g, ' ').trim(), [
      shell`kubectl storage ${this.id ?? []} --help`,
    ]);
  }

  protected async withTerminal(
    flags: ConnectionFlags,
    work: (terminal: Terminal) => Promise<number>,
  ): Promise<void> {
    const terminal = new Terminal({
      output: flags.output,
      verbose: flags.verbose,
      flags: {
        connection: flagsThatChoseTheCluster(flags),
        repeat: { command: this.id ?? '', flags: this.argv.filter((word) => REPEATED_FLAG.test(word)) },
      },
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

  /** Set by `apply`, which runs a command in its own session. */
  session?: Session;

  /** A command whose document may not name the connection prints its own here. */
  protected failToConnect(_terminal: Terminal, error: unknown): Promise<never> {
    throw error;
  }

  protected async withCluster(
    flags: ConnectionFlags,
    work: (session: Session) => Promise<number>,
  ): Promise<void> {
    const commandLine = [this.id ?? '', ...this.argv];
    if (this.session) return void (process.exitCode = await work({ ...this.session, commandLine }));
    return this.withTerminal(flags, async (terminal) => {
      const requestTimeoutMs = milliseconds('request-timeout', flags['request-timeout'] ?? '0');
      const transport = await connect({
        ...flags,
        asGroups: flags['as-group'],
        asUid: flags['as-uid'],
      }).catch((error: unknown) => this.failToConnect(terminal, error));
      validName(transport.namespace, 'namespace');
      const over = (one: Transport): Cluster =>
        Cluster.over(one, { requestTimeoutMs, log: (line) => terminal.log(line) });
      const cluster = over(transport);
      const others = new Map<string, Cluster>();
      const connectTo = async (context: string): Promise<Cluster> => {
        const other = others.get(context) ?? over(await connect({ kubeconfig: flags.kubeconfig, context }));
        others.set(context, other);
        return other;
      };
      return refusingOnlyUnwritten(cluster, work({ cluster, terminal, connectTo, commandLine })).finally(
        () => {
          for (const one of [cluster, ...others.values()]) one.close();
        },
      );
    });
  }
}

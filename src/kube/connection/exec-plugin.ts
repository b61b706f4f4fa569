import { spawn } from 'node:child_process';
import { isatty } from 'node:tty';
import { Failure, Interrupted, UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import type { Endpoint } from './endpoint.ts';
import { execCredentialSchema, type ExecEntry, type UserEntry } from './kubeconfig-schema.ts';
import { requestOptions } from './request-options.ts';

const API_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
const MAX_OUTPUT_BYTES = 2 ** 20;

type Login = UserEntry & { expires?: number };

/**
 * Runs a credential plugin. We cannot use client-node for this: it hides login prompts, does not set
 * KUBERNETES_EXEC_INFO, and runs the plugin again for each request.
 */
export async function runExecPlugin(exec: ExecEntry, target: Endpoint): Promise<Login> {
  const { command, apiVersion = '' } = exec;
  if (!command || !API_VERSIONS.includes(apiVersion)) {
    throw new UsageError(
      `The kubeconfig's exec entry needs a command and the apiVersion ${API_VERSIONS[0]}.`,
      ["Write the kubeconfig again with your provider's current tools."],
    );
  }
  const interactive = exec.interactiveMode !== 'Never' && isatty(0);
  if (exec.interactiveMode === 'Always' && !interactive) {
    throw new Failure(`The credential plugin ${command} needs a terminal (interactiveMode: Always).`, [
      'Run this command in a terminal, without redirecting its input.',
    ]);
  }
  const spec = { interactive, cluster: exec.provideClusterInfo ? await clusterInfo(target) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name = '', value = '' }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
  };
  return readCredentials(await run(command, exec, env, interactive), exec);
}

async function clusterInfo(target: Endpoint): Promise<object> {
  const { cluster } = target;
  const { ca } = await requestOptions(target, {});
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca?.toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

function run(
  command: string,
  exec: ExecEntry,
  env: NodeJS.ProcessEnv,
  interactive: boolean,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn(command, exec.args ?? [], {
      env,
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });
    const stop = () => child.kill();
    process.once('exit', stop);
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      output += chunk;
      if (output.length <= MAX_OUTPUT_BYTES) return;
      reject(failed(exec, 'printed more than 1 MiB'));
      child.stdout.destroy();
      stop();
    });
    child.on('error', (error) => reject(notStarted(exec, error)));
    child.on('close', (status, signal) => {
      process.off('exit', stop);
      if (status === 0) resolve(output);
      else if (signal === 'SIGINT') reject(new Interrupted('Interrupted while logging in.'));
      else reject(failed(exec, signal ? `was ended by ${signal}` : `failed with exit status ${status}`));
    });
  });
}

function readCredentials(output: string, exec: ExecEntry): Login {
  let answer;
  try {
    answer = execCredentialSchema.parse(JSON.parse(output.trim()));
  } catch {
    // The parser's message would quote the output, which may be a credential.
    throw failed(exec, 'did not print an ExecCredential in JSON');
  }
  if (answer.apiVersion !== exec.apiVersion) throw failed(exec, `did not answer in ${exec.apiVersion}`);
  const {
    token,
    clientCertificateData: cert,
    clientKeyData: key,
    expirationTimestamp = '',
  } = answer.status ?? {};
  if (!token && !(cert && key)) throw failed(exec, 'gave neither a token nor a certificate with its key');
  const expires = Date.parse(expirationTimestamp) || undefined;
  const base64 = (pem = '') => Buffer.from(pem).toString('base64');
  return { token, 'client-certificate-data': base64(cert), 'client-key-data': base64(key), expires };
}

function notStarted({ command, installHint }: ExecEntry, { code }: NodeJS.ErrnoException): Failure {
  const reason = code === 'ENOENT' ? 'was not found' : `could not be started (${code})`;
  return new Failure(
    `The credential plugin ${command} ${reason}.`,
    installHint?.trim().split(/\s*\n\s*/) ?? ['Install it, or correct the exec command in the kubeconfig.'],
  );
}

function failed({ command }: ExecEntry, problem: string): Failure {
  return new Failure(`The credential plugin ${command} ${problem}.`, [
    'Log in again, then check with:',
    shell`kubectl auth whoami`,
  ]);
}

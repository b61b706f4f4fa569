import { isHeartbeat } from './expectations.ts';

/**
 * Starts the command, and resolves once it is about to send the first request that `matches`.
 * The request is held until `proceed` lets it go, or `drop` cuts it off.
 */
export async function runUntil(lab, command, matches, options = {}) {
  const gate = (() => {
    let reach, decide;
    const reached = new Promise((resolve) => (reach = resolve));
    const decided = new Promise((resolve) => (decide = resolve));
    return { reach, decide, reached, decided };
  })();
  let held;
  const proxy = await lab.proxy(async (request, exchange) => {
    if (held || isHeartbeat(request) || !matches(request)) return;
    held = request;
    gate.reach();
    if ((await gate.decided) === 'drop') exchange.reset();
  });
  // By default the plugin would give the held request up after 30 s, and send it again.
  const run = lab.spawnStorage(`${command} --request-timeout 4m`, { ...options, via: proxy });
  const ended = run.result.then(({ stderr }) =>
    held ? undefined : Promise.reject(new Error(`It ended before that request:\n${stderr}`)),
  );
  await Promise.race([gate.reached, ended]);
  return {
    run,
    proxy,
    held,
    proceed: () => (gate.decide('proceed'), run.result),
    async kill() {
      run.kill('SIGKILL');
      gate.decide('drop');
      await run.result;
    },
  };
}

/** The journal write with which a run enters a stage. */
export function entering(stage) {
  return ({ isWrite, resource, body }) =>
    isWrite &&
    resource === 'configmaps' &&
    Array.isArray(body) &&
    body.some(({ path, value }) => path === '/data/progress' && JSON.parse(value).reached === stage);
}

export const deletesClaim =
  (claim) =>
  ({ isWrite, verb, resource, name }) =>
    isWrite && verb === 'delete' && resource === 'persistentvolumeclaims' && name === claim;

import { COPY_EXIT, PROGRESS_PREFIX, SENDER_PORT } from './protocol.ts';
import activity from './scripts/activity.awk';
import answer from './scripts/answer.sh';
import archive from './scripts/archive.sh';
import batches from './scripts/batches.sh';
import bytesCopied from './scripts/bytes-copied.awk';
import bytesToCopy from './scripts/bytes-to-copy.awk';
import bytes from './scripts/bytes.sh';
import call from './scripts/call.sh';
import causes from './scripts/causes.awk';
import choosePatches from './scripts/choose-patches.awk';
import copyPasses from './scripts/copy-passes.sh';
import differences from './scripts/differences.awk';
import estimateAwk from './scripts/estimate.awk';
import estimate from './scripts/estimate.sh';
import largest from './scripts/largest.awk';
import link from './scripts/link.sh';
import listLineBreaks from './scripts/list-line-breaks.sh';
import main from './scripts/main.sh';
import makeBatches from './scripts/make-batches.awk';
import metadata from './scripts/metadata.sh';
import network from './scripts/network.sh';
import pairStamps from './scripts/pair-stamps.awk';
import passes from './scripts/passes.sh';
import patch from './scripts/patch.sh';
import patched from './scripts/patched.awk';
import prove from './scripts/prove.awk';
import record from './scripts/record.sh';
import relayCall from './scripts/relay-call.sh';
import session from './scripts/session.sh';
import settled from './scripts/settled.awk';
import sizes from './scripts/sizes.awk';
import start from './scripts/start.sh';
import sum from './scripts/sum.awk';
import transfer from './scripts/transfer.sh';
import verify from './scripts/verify.sh';
import volume from './scripts/volume.sh';
import watchdog from './scripts/watchdog.sh';
import withFolders from './scripts/with-folders.awk';

/** The files that the pod writes to its scratch folder, where they find each other by these names. */
const FILES = {
  'answer.sh': answer,
  'archive.sh': archive,
  'batches.sh': batches,
  'bytes.sh': bytes,
  'call.sh': call,
  'copy-passes.sh': copyPasses,
  'estimate.sh': estimate,
  'link.sh': link,
  'list-line-breaks.sh': listLineBreaks,
  'main.sh': main,
  'metadata.sh': metadata,
  'network.sh': network,
  'passes.sh': passes,
  'patch.sh': patch,
  'record.sh': record,
  'relay-call.sh': relayCall,
  'session.sh': session,
  'transfer.sh': transfer,
  'verify.sh': verify,
  'volume.sh': volume,
  'watchdog.sh': watchdog,
  'activity.awk': activity,
  'bytes-copied.awk': bytesCopied,
  'bytes-to-copy.awk': bytesToCopy,
  'causes.awk': causes,
  'choose-patches.awk': choosePatches,
  'differences.awk': differences,
  'estimate.awk': estimateAwk,
  'largest.awk': largest,
  'make-batches.awk': makeBatches,
  'pair-stamps.awk': pairStamps,
  'patched.awk': patched,
  'prove.awk': prove,
  'settled.awk': settled,
  'sizes.awk': sizes,
  'sum.awk': sum,
  'with-folders.awk': withFolders,
};

/** The values that the scripts share with the plugin, by their names in the shell. */
const CONSTANTS = {
  PROGRESS_PREFIX,
  SENDER_PORT,
  EXIT_NO_TOOL: COPY_EXIT.noTool,
  EXIT_NOT_EMPTY: COPY_EXIT.notEmpty,
  EXIT_NO_OWNERS: COPY_EXIT.noOwners,
  EXIT_TOO_SMALL: COPY_EXIT.tooSmall,
  EXIT_DIFFERS: COPY_EXIT.differs,
  EXIT_EMPTIED: COPY_EXIT.emptied,
  EXIT_DROPPED: COPY_EXIT.dropped,
  EXIT_STALLED: COPY_EXIT.stalled,
  EXIT_UNWRITABLE: COPY_EXIT.unwritable,
  EXIT_CASE: COPY_EXIT.namesCollide,
  EXIT_BLOCKED: COPY_EXIT.blocked,
  EXIT_NO_TUNNEL: COPY_EXIT.noTunnel,
};

/** The delimiter is quoted, so the shell expands nothing in the text. */
function unpackCommand(name: string, text: string): string {
  return `unpack ${name} <<'END_OF_FILE'\n${text.trimEnd()}\nEND_OF_FILE`;
}

/**
 * The files of scripts/ as one argument for `sh -c`, so that a copy pod needs neither an image of ours nor a ConfigMap.
 * They work with BusyBox's tools and with GNU's; main.sh is the place to start reading.
 *
 * This text is the same for every pod. Whatever comes from a user or the cluster reaches the scripts only in the
 * variables of protocol.ts.
 */
export const COPY_SCRIPT = [
  start,
  ...Object.entries(CONSTANTS).map(([name, value]) => `readonly ${name}='${value}'`),
  ...Object.entries(FILES).map(([name, text]) => unpackCommand(name, text)),
  '. "$WORK/main.sh"\n',
].join('\n');

/** A pod's name is used again, so a session first makes sure that this is the pod that it was meant for. */
const ENTER_SESSION = `[ "$1" = "$LINK" ] || exit
export WORK="\${TMPDIR:-/tmp}/$1"
shift
until [ -d "$WORK" ]; do sleep 0.1; done
. "$WORK/session.sh"`;

/** The command that runs a function of session.sh in the pod whose `LINK` is `link`. */
export function sessionCommand(link: string, words: string[]): string[] {
  return ['sh', '-c', ENTER_SESSION, 'sh', link, ...words];
}

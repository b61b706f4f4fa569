import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** The licence of every package that has a file in the bundle, and then `others`. */
export function licenceNotices(bundledFiles: string[], others: string[] = []): string {
  const folders = bundledFiles.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const notices = [...new Set([...new Set(folders)].map(notice))].sort();
  return ['kubectl-storage includes these packages.\n', ...notices, ...others].join(`\n${'-'.repeat(80)}\n`);
}

function notice(folder: string): string {
  const read = (file: string) => readFileSync(join(folder, file), 'utf8');
  const { name, version, license, author } = JSON.parse(read('package.json'));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
    .sort()
    .map((file) => read(file).trim());
  if (texts.length === 0 && !license) throw new Error(`${name} is bundled but states no licence.`);
  const credit = `By ${author?.name ?? author ?? 'its contributors'}. The package holds no licence text.`;
  return `${name} ${version} (${license ?? 'see below'})\n\n${texts.join('\n\n') || credit}\n`;
}

/** Where Node.js keeps its licence, from the folder of its program: on Windows, in a tarball, in a Linux package. */
const NODE_LICENCES = ['LICENSE', '../LICENSE', '../share/doc/nodejs/LICENSE'];

/** The licence of the running Node.js. Not every installation keeps the text, so its address is given too. */
export function nodeNotice(): string {
  const file = NODE_LICENCES.map((path) => join(dirname(process.execPath), path)).find(existsSync);
  const address = `https://github.com/nodejs/node/blob/${process.version}/LICENSE`;
  return `Node.js ${process.versions.node} (${address})\n\n${file ? readFileSync(file, 'utf8') : ''}`;
}

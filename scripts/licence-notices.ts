import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The licence of every package that has a file in the bundle. */
export function licenceNotices(bundledFiles: string[]): string {
  const folders = bundledFiles.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const notices = [...new Set([...new Set(folders)].map(notice))].sort();
  return ['kubectl-storage includes these packages.\n', ...notices].join(`\n${'-'.repeat(80)}\n`);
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

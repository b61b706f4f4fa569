// npm run release:krew -- FOLDER [BASE_URL [HOMEPAGE]]: writes one krew manifest for the archives of several builds.
import { readFileSync } from 'node:fs';
import { addressesIn, writeKrewManifest } from './krew.ts';

const [folder, ...words] = process.argv.slice(2);
const addresses = addressesIn(words);
if (!folder || !addresses) {
  console.error(
    'usage: npm run release:krew -- FOLDER [URL that will hold the archives [URL of the project]]',
  );
  process.exit(2);
}

try {
  console.log(writeKrewManifest(folder, JSON.parse(readFileSync('package.json', 'utf8')), addresses));
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}

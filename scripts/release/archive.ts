import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import { licenceNotices, nodeNotice } from '../licence-notices.ts';
import { buildExecutable } from './executable.ts';

const NOTICES = 'THIRD-PARTY-NOTICES.txt';

/** Writes a .tar.gz of the executable and its licences. */
export async function writeArchive(file: string, executable: string): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'kubectl-storage-release-'));
  try {
    const bundled = await buildExecutable(folder, executable);
    copyFileSync('LICENSE', join(folder, 'LICENSE'));
    writeFileSync(join(folder, NOTICES), licenceNotices(bundled, [nodeNotice()]));
    // `portable` leaves out the builder's user, who would own what root unpacks.
    await create({ file, cwd: folder, gzip: true, portable: true }, [executable, 'LICENSE', NOTICES]);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

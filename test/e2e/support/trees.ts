import { execFile } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { IS_ROOT } from '../../lab/nodes/ownership.ts';

export const SPARSE_BYTES = 32 * 2 ** 20;

async function sh(script, cwd) {
  const options = { cwd, encoding: 'latin1' } as const;
  return (await promisify(execFile)('sh', ['-ec', script], options)).stdout;
}

/** All that a careless copy gets wrong. Other owners and an unreadable file take root. */
export async function plantTree(root) {
  const at = (name) => join(root, name);
  for (const folder of ['deep/er', 'empty', 'lost+found', 'deep/lost+found'])
    fs.mkdirSync(at(folder), { recursive: true });
  for (const name of [
    'plain',
    'deep/er/file',
    '-rf',
    'two words',
    'new\nline',
    '*',
    '$(touch x)',
    'ünï',
    '.hidden',
  ])
    fs.writeFileSync(at(name), randomBytes(3000));
  fs.writeFileSync(Buffer.concat([Buffer.from(at('latin-')), Buffer.from([0xe9, 0xff])]), 'not UTF-8');
  fs.writeFileSync(at('sparse'), 'start');
  fs.truncateSync(at('sparse'), SPARSE_BYTES);
  fs.appendFileSync(at('sparse'), 'end');
  const owners = `chown -h 70:71 relative deep/er/file deep; chown 1000:2000 . 'two words'; chmod 0 nothing`;
  await sh(
    `ln plain deep/linked; ln -s deep/er/file relative; ln -s /no/where dangling; mkfifo fifo; : > nothing
     ${IS_ROOT ? owners : ''}
     chmod 4750 'two words'; chmod 2775 .; chmod 1777 empty; setfacl -m u:123:r plain; setfacl -d -m g:456:rx deep
     setfattr -n user.rsync.%stat -v '100600 0,0 70:70' plain deep; setfattr -n user.a/system.b -v kept plain
     setfattr -n user.note -v kept plain deep; touch -h -d 2001-02-03T04:05:06 relative plain deep/er`,
    root,
  );
}

/** Every file's bytes and metadata, read without rsync. */
export async function describeTree(root, except = ['lab.log']) {
  const entries = {};
  const firstNames = new Map();
  const visit = (name) => {
    const path = Buffer.concat([Buffer.from(root), Buffer.from(name, 'latin1')]);
    const stat = fs.lstatSync(path);
    if (!firstNames.has(stat.ino)) firstNames.set(stat.ino, name);
    entries[name || '/'] = {
      ...{ mode: stat.mode, uid: stat.uid, gid: stat.gid, modified: Math.floor(stat.mtimeMs / 1000) },
      sameFileAs: firstNames.get(stat.ino),
      target: stat.isSymbolicLink() && fs.readlinkSync(path),
      sha256: stat.isFile() && createHash('sha256').update(fs.readFileSync(path)).digest('hex'),
      isSparse: stat.isFile() && stat.blocks * 512 < stat.size / 2,
    };
    const children = stat.isDirectory() ? fs.readdirSync(path, 'latin1').toSorted() : [];
    for (const child of children)
      if (name || ![...except, 'lost+found'].includes(child)) visit(`${name}/${child}`);
  };
  visit('');
  const attributes = await sh(`getfattr -R -P -h -d -e hex -m '^(user|system.posix_acl)' .`, root);
  return { entries, attributes: attributes.split('\n\n').toSorted() };
}

/** Other bytes, which a comparison of size and time does not see. */
export async function alterUnnoticeably(root, name) {
  await sh(
    `cp -p ${name} .before; printf altered | dd of=${name} conv=notrunc 2>/dev/null; touch -r .before ${name}; rm .before`,
    root,
  );
}

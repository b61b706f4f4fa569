import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKOUT } from '../lab/tools/plugin.ts';

const inDocs = readdirSync(join(CHECKOUT, 'docs'), { recursive: true }).map((name) => join('docs', name));
const pages = [...readdirSync(CHECKOUT), ...inDocs].filter((name) => name.endsWith('.md'));

/** A page without its code blocks, in which a shell comment would look like a heading. */
function proseOf(page) {
  return readFileSync(join(CHECKOUT, page), 'utf8').replace(/^ *```[^]*?^ *```$/gm, '');
}

/** The anchors that GitHub gives the page's headings. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

function relativeLinksIn(page) {
  return [...proseOf(page).matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link]) => {
    const [path, anchor] = link.split('#');
    return { link, file: path ? join(dirname(page), path) : page, anchor };
  });
}

function resolves({ file, anchor }) {
  return existsSync(join(CHECKOUT, file)) && (!anchor || anchorsOf(file).includes(anchor));
}

test.for(pages)('every relative link in %s leads to a file and a heading', (page) => {
  const broken = relativeLinksIn(page).filter((link) => !resolves(link));
  expect(broken.map(({ link }) => link)).toEqual([]);
});

test('the README links to every page of docs/', () => {
  const linked = relativeLinksIn('README.md').map(({ file }) => file);
  expect(pages.filter((page) => inDocs.includes(page) && !linked.includes(page))).toEqual([]);
});

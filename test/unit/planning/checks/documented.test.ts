import { relative } from 'node:path';
import { expect, test } from 'vitest';
import { filesUnder, findingIds } from './finding-ids.ts';

/** The first column of each table that is headed Id. */
function idsInPage({ text }) {
  const tables = text.match(/^\| Id +\|.*\n(\|.*\n)+/gm) ?? [];
  return tables.flatMap((table) => table.match(/(?<=^\| `)[^`]+/gm) ?? []);
}

const pages = filesUnder('docs', '.md');
const [made, documented] = [new Set(findingIds()), new Set(pages.flatMap(idsInPage))];

test('every finding has a row in the docs', () => {
  expect([...made].filter((id) => !documented.has(id))).toEqual([]);
});

test('every row is a finding that the code makes', () => {
  expect([...documented].filter((id) => !made.has(id))).toEqual([]);
});

test('checks.md has each id once in a section, and links to every other page with ids', () => {
  const checks = pages.find(({ name }) => name === 'reference/checks.md');
  for (const text of checks.text.split(/^## /m))
    expect(idsInPage({ text })).toEqual([...new Set(idsInPage({ text }))]);
  for (const page of pages.filter((one) => one !== checks && idsInPage(one).length > 0))
    expect(checks.text).toContain(`](${relative('reference', page.name)}`);
});

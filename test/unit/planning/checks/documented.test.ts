import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { CHECKOUT } from '../../../lab/tools/plugin.ts';

const SEVERITY = /^(error|warning|info)$|\? (error|warning|info) : (error|warning|info)\)?$/;

function filesUnder(folder, ending) {
  return readdirSync(join(CHECKOUT, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => ({ name, text: readFileSync(join(CHECKOUT, folder, name), 'utf8') }));
}

function nodesOf(root) {
  const nodes = [root];
  for (const node of nodes) node.forEachChild((child) => void nodes.push(child));
  return nodes;
}

/** The id in each `error(id, …)` or `wrapper(error, id, …)`. One that cannot be read here is an error. */
function idsInSource({ name, text }) {
  const nodes = nodesOf(ts.createSourceFile(name, text, ts.ScriptTarget.Latest, true));
  const declarationsOf = (node) =>
    nodes.filter((one) => ts.isVariableDeclaration(one) && one.name.getText() === node.getText());
  const makesFinding = (callee) =>
    [callee, ...(ts.isIdentifier(callee) ? declarationsOf(callee) : [])].some((one) =>
      SEVERITY.test(one.getText()),
    );
  const valuesOf = (node) => {
    if (ts.isStringLiteralLike(node)) return [node.text];
    if (ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse].flatMap(valuesOf);
    const constants = declarationsOf(node);
    if (constants.length === 0)
      throw new Error(`Write the id ${node.getText()} in src/${name} as a literal.`);
    return constants.flatMap(({ initializer }) => valuesOf(initializer));
  };
  return nodes.filter(ts.isCallExpression).flatMap(({ expression, arguments: [first, second] }) => {
    if (makesFinding(expression)) return valuesOf(first);
    return second && ts.isStringLiteral(second) && SEVERITY.test(first.getText()) ? [second.text] : [];
  });
}

/** The first column of each table that is headed Id. */
function idsInPage({ text }) {
  const tables = text.match(/^\| Id +\|.*\n(\|.*\n)+/gm) ?? [];
  return tables.flatMap((table) => table.match(/(?<=^\| `)[^`]+/gm) ?? []);
}

const sources = filesUnder('src', '.ts').filter(({ text }) => text.includes("/findings.ts'"));
const pages = filesUnder('docs', '.md');
const [made, documented] = [new Set(sources.flatMap(idsInSource)), new Set(pages.flatMap(idsInPage))];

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

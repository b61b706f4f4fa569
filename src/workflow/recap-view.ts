import { distinctBy } from '../lib/lists.ts';
import { findingsView } from '../cli/views/findings-view.ts';
import { headingView } from '../cli/views/plan-view.ts';
import type { Screen } from '../cli/views/screen.ts';
import { brief, count } from '../cli/views/text.ts';
import type { Report } from './report.ts';

const NAMED = 3;

function some(names: string[], separator: string): string {
  const more = names.length > NAMED ? ` and ${names.length - NAMED} more` : '';
  return names.slice(0, NAMED).join(separator) + more;
}

function downtimeOf(planned: Report[]): string {
  const stopping = planned.filter(({ steps }) => steps.some(({ downtime }) => downtime));
  const [only] = planned.length === 1 ? planned : [];
  if (!only) return `${count(planned.length, 'operation')}, ${stopping.length || 'none'} with downtime.`;
  const isRolling = only.steps.some(({ downtime, phase }) => downtime && phase !== undefined);
  const outage = isRolling ? 'downtime for one replica at a time' : 'downtime';
  return `${count(only.steps.length, 'step')}, ${stopping.length > 0 ? `with ${outage}` : 'with no downtime'}.`;
}

/**
 * A summary to print above the question if the top of `plan` has scrolled off the screen. To make the summary fit, the
 * warnings' advice is dropped first, and then the last warnings are replaced by a count.
 */
export function recapView(screen: Screen, context: string, reports: Report[], plan: string[]): string[] {
  // The question takes a row.
  const fits = (lines: string[]): boolean => screen.rowsOf(lines) < screen.height;
  if (fits(plan)) return [];
  const planned = reports.filter(({ status }) => status === 'planned');
  const namespaces = [...new Set(planned.map(({ namespace }) => namespace))];
  const titles = planned.map(({ title }) => brief(title));
  const head = [
    '',
    ...headingView(screen, some(titles, '; '), context, some(namespaces, ', ')),
    ...screen.paragraph(downtimeOf(planned), '  '),
  ];
  const located = planned.flatMap(({ findings, namespace }) =>
    findings
      .filter(({ severity }) => severity === 'warning')
      .map((one) =>
        one.object && namespaces[1] ? { ...one, object: `${one.object} in ${namespace}` } : one,
      ),
  );
  const warnings = distinctBy(located, ({ object, message }) => `${object} ${message}`);
  const whole = [...head, ...findingsView(screen, warnings)];
  if (fits(whole)) return whole;
  for (let shown = Math.min(warnings.length, screen.height); ; shown--) {
    const bare = warnings.slice(0, shown).map((warning) => ({ ...warning, fix: [] }));
    const left = warnings.length - shown;
    const rest = left > 0 ? `${count(left, 'more warning')}, and what to do` : 'What to do about them';
    const lines = [...head, ...findingsView(screen, bare), screen.style('dim', `${rest}: see above.`)];
    if (shown === 0 || fits(lines)) return lines;
  }
}

// The Validation section: one split of one run at one step.

// What the user has picked. Without a step, it is the newest of a running run, and otherwise the best.
const picked = { run: null, split: null, step: null };
let drawn = null, requests = 0;

const pickedRun = () => shownRuns().find(run => run.id === picked.run) ?? shownRuns()[0];

function classTable(run, { split, figures: metrics = {}, matrices = [] }) {
  const names = Object.keys(metrics).filter(name => !overall(name) && !/^(lr\/|epoch_)/.test(name));
  const kinds = unique(names.map(name => name.split('/')[0])), known = matrices[0]?.rows ?? [];
  const classes = unique(names.map(name => name.slice(name.indexOf('/') + 1))).sort(natural);
  if (classes.every(name => known.includes(name))) classes.sort((a, b) => known.indexOf(a) - known.indexOf(b));
  if (!classes.length) return null;
  const monitored = kinds.find(kind => kind === resultOf(run).figure) ?? kinds[0];
  const value = kind => row => metrics[`${kind}/${row.name}`], rows = classes.map(name => ({ name }));
  const top = Math.max(1, ...rows.map(row => value(monitored)(row) ?? 0));
  const trend = row => findCurve(run, split, `${monitored}/${row.name}`);
  return card('By class', '', table('classes', [
    { title: 'class', kind: 'text', value: row => row.name },
    metricColumn(monitored, value(monitored)),
    { title: '', kind: 'wide', show: row => meter(value(monitored)(row) / top || 0) },
    ...kinds.filter(kind => kind !== monitored).map(kind => metricColumn(kind, value(kind))),
    ...rows.some(row => trend(row)?.length > 1) ? [{ title: 'over the run', show: row => trend(row) && sparkline(trend(row)) }] : [],
  ], rows));
}

function heatmap({ title, corner, rows, columns, values, totals, height }) {
  const roomy = columns.length <= 14, decimals = columns.length <= 6 ? 1 : 0;
  const cell = (value, i, j) => {
    const share = value / totals[i] || 0, percent = 100 * share;
    return html('td', {
      class: share > 0.5 && 'strong', style: { '--share': Math.sqrt(Math.max(share, 0)) },
      onpointermove: event => showTooltip(event, html('b', {}, rows[i], ' → ', columns[j]), `${value.toLocaleString('en')} (${+percent.toFixed(2)}% of the row)`),
      onpointerleave: hideTooltip,
    }, roomy && +percent.toFixed(decimals) > 0 && percent.toFixed(decimals));
  };
  const note = `${corner}, in % of each row${height > rows.length ? `; the largest ${rows.length} of ${height}` : ''}`;
  return card(title[0].toUpperCase() + title.slice(1), note, html('div', { class: 'scroll' },
    html('table', { class: `heatmap ${roomy ? 'roomy' : ''} ${columns.some(name => name.length > Math.min(11, 56 / columns.length)) ? 'turned' : ''}`, style: { '--columns': columns.length } },
      html('tr', {}, html('th'), columns.map(name => html('th', { scope: 'col', title: name }, html('span', {}, name)))),
      rows.map((name, i) => html('tr', {}, html('th', { scope: 'row', title: name }, name), values[i].map((value, j) => cell(value, i, j)))))));
}

function worstSamples({ figure: metric, worst, low, high, histogram }) {
  const tallest = Math.max(...histogram), count = histogram.reduce((a, b) => a + b);
  const others = overview.comparison.figures.filter(name => name !== metric && worst.some(s => name in s.figures)).slice(0, 3);
  return card('Worst samples', `by ${metric}, of ${whole(count)}`,
    high > low && [
      html('div', { class: 'histogram' }, histogram.map(n => html('i', { title: n, style: { height: `${100 * n / tallest}%` } }))),
      html('div', { class: 'ends' }, html('span', {}, number(low)), html('span', {}, number(high)))],
    table('samples', [{ title: 'sample', kind: 'text', value: s => s.name }, ...[metric, ...others].map(name => metricColumn(name, s => s.figures[name]))], worst));
}

// offer leaves a menu alone unless it has changed, since redrawing would close it.
function offer(menu, choices, chosen) {
  if (JSON.stringify(choices) !== menu.dataset.choices) fill(menu, choices.map(([value, text]) => html('option', { value }, text)));
  menu.dataset.choices = JSON.stringify(choices);
  menu.value = chosen;
  menu.hidden = choices.length < 2;
}

async function drawValidation() {
  const request = ++requests, run = pickedRun(), steps = run?.validated ?? [], best = run && resultOf(run);
  const step = [picked.step, run?.state !== 'running' && best?.step].find(s => steps.includes(s)) ?? steps.at(-1);
  offer($('run'), shownRuns().map(r => [r.id, r.name]), run?.id);
  Object.assign($('step'), { max: steps.length - 1, value: steps.indexOf(step), disabled: steps.length < 2 });
  $('step-shown').value = steps.length ? whole(step) : '–';
  $('best').disabled = !steps.includes(best?.step);
  $('best').setAttribute('aria-pressed', steps.length > 0 && step === best.step);

  const splits = !steps.length ? [] : run.details?.[step] ?? JSON.parse(await fetchText(`runs/${run.id}/steps/${step}`) ?? '[]');
  const detail = splits.find(d => d.split === picked.split) ?? splits.find(d => d.split === best.set && d.ranking) ?? splits.find(d => d.ranking) ?? splits[0];
  const version = JSON.stringify([run?.id, step, detail]);
  const previews = version === drawn ? [] : await Promise.all((detail?.previews ?? []).map(loadPreview));
  if (request !== requests) return;
  offer($('split'), splits.map(d => [d.split, d.split]), detail?.split);
  if (version === drawn) return;
  drawn = version;
  fill($('previews'), detail ? previews.filter(Boolean).map(drawPreview) : empty('No validation yet.'));
  fill($('tables'), detail && [classTable(run, detail), detail.matrices?.map(heatmap), detail.ranking && worstSamples(detail.ranking)]);
  Object.assign($('validation').dataset, { step, split: detail?.split });
}

function pick(choice) {
  Object.assign(picked, choice);
  drawValidation();
}

$('run').oninput = () => pick({ run: +$('run').value });
$('split').oninput = () => pick({ split: $('split').value });
$('best').onclick = () => pick({ step: resultOf(pickedRun()).step });
$('step').oninput = () => {
  const { validated, state } = pickedRun(), at = +$('step').value;
  pick({ step: state === 'running' && at === validated.length - 1 ? null : validated[at] });
};

// The Validation section: one split of one run at one step.

let drawn = null, requests = 0;

const pickedRun = () => shownRuns().find(run => run.id === state.run) ?? shownRuns()[0];

// The viewer takes the step's own weights if they are still there.
const openAt = (run, split, choice) => openViewer({ open: run.id, pool: split, weights: $('validation').dataset.step, ...choice });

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

function heatmap(run, split, { title, corner, rows, columns, values, totals, height }) {
  const roomy = columns.length <= 14, decimals = columns.length <= 6 ? 1 : 0, opens = canOpen(run, split);
  const cell = (value, i, j) => {
    const share = value / totals[i] || 0, percent = 100 * share, amount = `${value.toLocaleString('en')} (${+percent.toFixed(2)}% of the row)`;
    const explain = event => showTooltip(button, event, html('b', {}, rows[i], ' → ', columns[j]), amount);
    const button = html('button', {
      'aria-label': `${rows[i]} as ${columns[j]}: ${amount}`, 'data-key': `cell ${title} ${i} ${j}`, tabindex: i || j ? -1 : 0,
      onpointermove: explain, onfocus: () => explain(beside(button)), onblur: () => hideTooltip(button),
      onpointerleave: event => event.pointerType !== 'touch' && hideTooltip(button),
      onclick: () => opens && value > 0 && openAt(run, split, { row: rows[i], column: columns[j] }),
      onkeydown(event) {
        const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
        if (down == null) return;
        event.preventDefault();
        button.closest('table').rows[1 + i + down]?.cells[1 + j + across]?.querySelector('button')?.focus();
      },
    }, roomy && +percent.toFixed(decimals) > 0 && percent.toFixed(decimals));
    return html('td', { class: share > 0.5 && 'strong', style: { '--share': share > 0.5 ? 0.8 + 0.2 * share : 0.7 * Math.sqrt(Math.max(share, 0)) } }, button);
  };
  const note = `${corner}, in % of each row${height > rows.length ? `; the largest ${rows.length} of ${height}` : ''}${opens ? '; a cell opens its samples' : ''}`;
  return card(title[0].toUpperCase() + title.slice(1), note, html('div', { class: 'scroll' },
    html('table', { class: `heatmap ${roomy ? 'roomy' : ''} ${columns.some(name => name.length > Math.min(11, 56 / columns.length)) ? 'turned' : ''}`, style: { '--columns': columns.length } },
      html('tr', {}, html('th'), columns.map(name => html('th', { scope: 'col', title: name }, html('span', {}, name)))),
      rows.map((name, i) => html('tr', {}, html('th', { scope: 'row', title: name }, name), values[i].map((value, j) => cell(value, i, j)))))));
}

function worstSamples(run, split, { figure: metric, worst, low, high, histogram }) {
  const tallest = Math.max(...histogram), count = histogram.reduce((a, b) => a + b);
  const others = overview.comparison.figures.filter(name => name !== metric && worst.some(s => name in s.figures)).slice(0, 3);
  const link = ({ name }) => !canOpen(run, split) || !live && !run.worst.samples.some(s => s.name === name) ? name
    : html('button', { class: 'link', 'data-key': `sample ${name}`, onclick: () => openAt(run, split, { sample: name }) }, name);
  return card('Worst samples', `by ${metric}, of ${whole(count)}`,
    high > low && [
      html('div', { class: 'histogram' }, histogram.map(n => html('i', { title: n, style: { height: `${100 * n / tallest}%` } }))),
      html('div', { class: 'ends' }, html('span', {}, number(low)), html('span', {}, number(high)))],
    table('samples', [{ title: 'sample', kind: 'text', value: s => s.name, show: link }, ...[metric, ...others].map(name => metricColumn(name, s => s.figures[name]))], worst));
}

function showValidation(run, previews, tables, { step = '', split = '', failed = '' } = {}) {
  fill($('previews'), previews);
  fill($('tables'), tables);
  Object.assign($('validation').dataset, { run: run?.id, step, split, failed });
}

// Unless a step was chosen, it is the newest of a running run, and otherwise the best.
async function drawValidation() {
  const request = ++requests, run = pickedRun(), steps = run?.validated ?? [], best = run && resultOf(run);
  const step = [state.step && +state.step, run?.state !== 'running' && best?.step].find(s => steps.includes(s)) ?? steps.at(-1);
  offer($('run'), shownRuns().map(r => [r.id, r.name]), run?.id);
  Object.assign($('step'), { max: steps.length - 1, value: steps.indexOf(step), disabled: steps.length < 2 });
  $('step-shown').value = steps.length ? whole(step) : '–';
  $('best').disabled = !steps.includes(best?.step);
  $('best').setAttribute('aria-pressed', steps.length > 0 && step === best.step);
  $('errors').hidden = !run || !canOpen(run, run.worst?.set);
  if ($('validation').dataset.run !== `${run?.id}`) {
    drawn = null;
    showValidation(run, empty('Loading…'));
  }
  $('validation').setAttribute('aria-busy', $('validation').dataset.step !== `${step ?? ''}`);

  const answer = !steps.length ? [] : run.details?.[step] ?? await ask(`runs/${run.id}/steps/${step}`), splits = answer.error ? [] : answer;
  const detail = splits.find(d => d.split === state.set) ?? splits.find(d => d.split === best.set && d.ranking) ?? splits.find(d => d.ranking) ?? splits[0];
  const version = JSON.stringify([run?.id, step, detail, answer.error, !!run?.weights]);
  const previews = version === drawn ? [] : await Promise.all((detail?.previews ?? []).map(loadPreview));
  if (request !== requests) return;
  offer($('split'), splits.map(d => [d.split, d.split]), detail?.split);
  $('validation').removeAttribute('aria-busy');
  if (version === drawn) return;
  const failed = answer.error ?? (previews.includes(null) && live ? 'A preview could not be loaded.' : ''), split = detail?.split;
  drawn = failed ? null : version;
  showValidation(run, [failed ? empty(`${failed} Trying again…`) : !detail && empty('No validation yet.'), previews.filter(Boolean).map(drawPreview)],
    detail && [classTable(run, detail), detail.matrices?.map(m => heatmap(run, split, m)), detail.ranking && worstSamples(run, split, detail.ranking)],
    { step, split, failed });
}

function pick(choice) {
  choose(choice);
  drawValidation();
}

$('run').oninput = () => pick({ run: $('run').value });
$('split').oninput = () => pick({ set: $('split').value });
$('best').onclick = () => pick({ step: resultOf(pickedRun()).step });
$('errors').onclick = () => openAt(pickedRun(), $('split').value);
$('step').oninput = () => {
  const run = pickedRun(), at = +$('step').value;
  pick({ step: run.state === 'running' && at === run.validated.length - 1 ? null : run.validated[at] });
};

// The list of runs, the Summary section and the Settings section.

const resultOf = run => overview.comparison.groups.flatMap(group => group.entries).find(entry => entry.name === run.name);
const setting = (run, key) => run.settings.find(s => s.key === key)?.value;
const differingKeys = runs => overview.comparison.keys.filter(key => unique(runs.map(run => setting(run, key))).length > 1);
const secondsOf = run => findCurve(run, 'train', 'seconds')?.at(-1)[1];

// A report cannot tell that its run was killed, so a long silence is shown.
function stateOf(run) {
  const silence = (Date.now() - run.updated) / 1000;
  const quiet = run.state === 'running' && run.updated > 0 && silence > 600;
  return run.state && html('span', { class: `state ${quiet ? 'quiet' : run.state}` }, quiet ? `silent for ${duration(silence)}` : run.state);
}

const meter = share => html('span', { class: 'meter' }, html('i', { style: { width: `${100 * Math.min(Math.max(share, 0), 1)}%` } }));

function drawRuns() {
  const shown = shownRuns(), toggle = run => html('label', { style: { '--accent': palette(placeOf(run)) } },
    html('input', {
      type: 'checkbox', checked: shown.includes(run), 'data-key': run.id,
      onchange() {
        choose({ hide: overview.runs.filter(other => shown.includes(other) === (other === run)).map(other => other.id) }, { step: true });
        drawAll();
      },
    }),
    html('span', {}, run.name), run.state === 'running' && meter(run.step / run.length || 0));
  fill($('runs'), (overview.runs.length > 1 || shown.length < overview.runs.length) && [html('h4', {}, 'Runs'), overview.runs.map(toggle)]);
}

// troubles says why runs have ended badly.
const troubles = runs => runs.filter(run => ['failed', 'killed'].includes(run.state)).map(run => html('p', { class: 'trouble' }, html('b', {}, run.name),
  run.state === 'killed' ? ' was killed, or its machine went down. The same command resumes it.' : ` failed: ${run.error ?? 'see its train.log.'}`));

const resultsCard = () => overview.results.length > 0 && card('Results of predict and eval', '', html('div', { class: 'links' },
  overview.results.map(({ id, name }) => html('button', { class: 'link', 'data-key': id, onclick: () => openViewer({ open: id }) }, name))));

function tiles(run) {
  const result = resultOf(run), metrics = result.figures ?? {};
  const tile = (title, value, note) => html('div', { class: 'card tile' }, html('h4', {}, title), html('b', {}, value), html('small', {}, note));
  const speed = findCurve(run, 'train', 'samples_per_second')?.map(p => p[1]).sort((a, b) => a - b);
  return html('div', { class: 'tiles' },
    unique([result.figure, ...overview.comparison.figures]).filter(name => name in metrics).slice(0, 4).map(name =>
      tile(name, number(metrics[name], name), `${name === result.figure ? 'best ' : ''}on ${result.set === 'train' ? 'training data' : result.set}, step ${whole(result.step)}`)),
    tile('steps', whole(run.step), run.length > run.step ? [meter(run.step / run.length), `of ${whole(run.length)}`]
      : `to epoch ${whole(findCurve(run, 'train', 'epoch')?.at(-1)[1] ?? 0)}`),
    secondsOf(run) != null && tile('time', duration(secondsOf(run)), speed && `${+speed[speed.length >> 1].toPrecision(3)} samples a second`));
}

function leaderboard(runs) {
  const maxKeys = 4, { groups, figures: metrics } = overview.comparison, keys = differingKeys(runs);
  const grouped = groups.flatMap(({ entries, mean, deviation }) => {
    const own = entries.map(entry => ({ ...entry, run: runs.find(run => run.name === entry.name) })).filter(row => row.run);
    return mean && own.length === entries.length ? [[...own, { kind: 'mean', name: `mean of ${own.length} ± sd`, set: own[0].set, figures: mean, deviation }]] : own;
  });
  // Where some runs have been validated, the others' training metrics would pass for the same.
  const rows = grouped.flat(), validated = rows.some(row => row.set && row.set !== 'train');
  for (const row of rows) if (validated && row.set === 'train') row.figures = {};
  const leads = (row, name) => row.run && row.figure === name && row.figures?.[name] != null && rows.every(other =>
    !other.run || !((other.figures?.[name] - row.figures[name]) * (row.lower_is_better ? -1 : 1) > 0));
  const score = name => row => [
    html(leads(row, name) ? 'mark' : 'span', {}, number(row.figures?.[name], name)),
    row.deviation?.[name] != null && html('small', {}, `± ${row.deviation[name].toPrecision(2)}`)];
  return html('div', { class: 'card' }, table('runs', [
    { title: 'run', value: row => row.name, show: row => row.run ? runLabel(row.run) : row.name },
    { title: '', show: row => row.run && stateOf(row.run) },
    ...(keys.length <= maxKeys ? keys : []).map(key => ({ title: key, kind: 'code', value: row => row.run && setting(row.run, key) })),
    { title: 'measured on', show: row => row.run && (row.set !== 'train' ? row.set : validated ? 'no validation yet' : 'training data') },
    { title: 'best step', kind: 'number', value: row => row.step, show: row => row.run && whole(row.step) },
    ...metrics.filter(name => rows.some(row => row.figures?.[name] != null)).map(name =>
      ({ ...metricColumn(name, row => row.figures?.[name]), show: score(name) })),
    { title: 'time', kind: 'number', value: row => row.run && secondsOf(row.run), show: row => row.run && duration(secondsOf(row.run) ?? 0) },
  ], grouped));
}

function drawSummary() {
  const runs = shownRuns(), [run] = runs, alone = runs.length === 1;
  const shared = key => unique(runs.map(r => setting(r, key))).length === 1 && setting(run, key);
  const facts = ['task', 'model.name', 'optim.name', 'precision'].map(shared).filter(Boolean);
  document.title = `${alone ? run.name : `${runs.length} runs`} · Stipple`;
  fill($('summary'),
    html('header', {}, html('h1', {}, alone ? run.name : `${runs.length} runs`), alone && stateOf(run), html('span', { class: 'muted' }, facts.join(' · '))),
    troubles(runs), alone ? tiles(run) : runs.length > 0 && leaderboard(runs), resultsCard(),
    !overview.runs.length && !overview.results.length && empty('There are no runs here yet. One appears as soon as it starts.'));
}

function drawSettings() {
  const runs = shownRuns(), differing = differingKeys(runs);
  $('differing-label').hidden = runs.length < 2;
  if (runs.length === 1) {
    const sections = Map.groupBy(runs[0].settings, ({ key }) => key.includes('.') ? key.split('.')[0] : 'general');
    fill($('keys'), html('div', { class: 'sections' }, [...sections].map(([name, settings]) => card(name, '',
      html('dl', {}, settings.map(({ key, value }) => [html('dt', {}, key.slice(key.indexOf('.') + 1)), html('dd', {}, value)]))))));
    return;
  }
  const keys = state.differing ? differing : unique(runs.flatMap(run => run.settings.map(s => s.key)));
  fill($('keys'), !keys.length ? empty('No setting differs.') : html('div', { class: 'card' }, table('keys',
    [{ title: 'key', value: row => row.key }, ...runs.map(run => ({ title: runLabel(run), kind: 'code', show: row => setting(run, row.key) ?? '–' }))],
    keys.map(key => ({ key, kind: !state.differing && differing.includes(key) && 'differs' })))));
}

bind('differing', drawSettings);

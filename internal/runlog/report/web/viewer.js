// The viewer: one sample at a time, with its truth, a prediction and their difference. A report holds
// the worst samples, and stipple view predicts any.

const higherIsBetter = /^(dice|surface_dice|m?iou|accuracy|[bm]?[pds]q|ap|f1|precision|recall|jaccard|psnr|ssim|a[123]|coverage)/;
const looking = { off: new Set(), axis: 0, slice: null, scale: 1, x: 0, y: 0 };
let listing = null, opened = null, viewerRequests = 0, surveyTimer = null;

const openRun = () => overview.runs.find(run => run.id === state.open);
const canOpen = (run, set) => live ? run.weights?.length > 0 : run.worst?.samples.length > 0 && run.worst.set === set;
const setsOf = run => live ? unique([...run.curves.map(c => c.split).filter(set => set !== 'average'), 'train']).sort((a, b) => (a === 'train') - (b === 'train')) : [run.worst?.set];
const stepsOf = run => live ? run.weights ?? [] : [run.worst?.step];

// weightsOf is the step that was asked for if its weights are still there, and otherwise the best.
const weightsOf = (run, wanted) => [+wanted, resultOf(run).step].find(step => stepsOf(run).includes(step)) ?? stepsOf(run).at(-1);

function openViewer(choice) {
  const cleared = { pool: null, weights: null, sample: null, by: null, row: null, column: null, versus: null };
  choose({ ...cleared, ...choice }, { step: true });
  drawViewer();
}

function look(choice) {
  choose(choice);
  drawViewer();
}

// queryOf says what to ask for. A folder of results has no sets or steps.
function queryOf(run) {
  return !run ? {} : { set: setsOf(run).includes(state.pool) ? state.pool : setsOf(run)[0], step: weightsOf(run, state.weights) };
}

async function listSamples(run, query) {
  if (!live) return { samples: run.worst.samples, done: true };
  const wanted = { ...query, cells: state.row && 'on' }, key = JSON.stringify([state.open, wanted]);
  if (listing?.key !== key || !listing.done) listing = { key, ...await ask(`runs/${state.open}/samples`, wanted) };
  return listing;
}

// ranked puts the worst first, or those with most in the chosen cell.
function ranked(samples, run) {
  const metrics = unique(samples.flatMap(s => Object.keys(s.figures ?? {}))).filter(overall).sort(natural), best = run && resultOf(run);
  const by = [state.by, best?.figure, best?.figure?.replace(/(_ema)?(_flip)?$/, ''), 'loss'].find(name => metrics.includes(name)) ?? metrics[0];
  const sign = (best && by === best.figure ? best.lower_is_better : !higherIsBetter.test(by)) ? -1 : 1;
  const inCell = s => s.cells?.find(cell => cell.row === state.row && cell.column === state.column)?.value;
  const rows = state.row ? samples.filter(inCell).map(s => ({ ...s, order: -inCell(s), shown: whole(inCell(s)) }))
    : samples.map(s => ({ ...s, order: sign * s.figures?.[by], shown: by && number(s.figures?.[by], by) }));
  return { by, metrics, rows: rows.sort((a, b) => isNaN(a.order) - isNaN(b.order) || a.order - b.order || 0) };
}

function say(text, ...more) {
  opened = null;
  fill($('panels'), html('p', { class: 'empty', role: 'status' }, text, more));
  fill($('classes'));
  fill($('scores'));
  $('slicing').hidden = true;
  $('viewer').dataset.sample = '';
}

async function fetchSample(id, query, row) {
  const packed = live ? await ask(`runs/${id}/sample`, { ...query, name: row.name }) : row;
  return packed.error ? packed : unpack(packed);
}

async function drawViewer() {
  const request = ++viewerRequests, run = openRun(), dialog = $('viewer');
  const source = run ? (live || run.worst) && run : overview.results.find(r => r.id === state.open);
  clearTimeout(surveyTimer);
  if (!source) return dialog.open && dialog.close();
  if (!dialog.open) {
    say('Loading…');
    dialog.showModal();
    $('panels').focus();
  }
  const query = queryOf(run), others = run && live ? overview.runs.filter(other => other !== run && other.weights?.length) : [];
  const versus = others.find(other => other.id === state.versus), context = JSON.stringify([state.open, query, versus?.id]);
  $('viewer-title').textContent = source.name;
  offer($('pool'), run ? setsOf(run).map(set => [set, set === 'train' ? 'training samples' : set]) : [], query.set);
  offer($('weights'), run ? stepsOf(run).map(step => [step, `step ${whole(step)}${step === resultOf(run).step ? ' (best)' : ''}`]) : [], query.step);
  offer($('versus'), [['', 'Compare with…'], ...others.map(other => [other.id, other.name])], versus?.id ?? '');
  fill($('cell'), `${state.row} → ${state.column} ✕`).hidden = !state.row;
  if (opened && opened.context !== context) say('Loading…');

  const list = await listSamples(run, query);
  if (request !== viewerRequests) return;
  const retry = html('button', { onclick() { listing = null; drawViewer(); } }, 'Try again');
  if (list.error) return say(list.error, ' ', retry);
  if (!list.done) surveyTimer = setTimeout(drawViewer, 700);
  const { by, metrics, rows } = ranked(list.samples, run);
  const row = rows.find(r => r.name === state.sample) ?? (!list.done && rows.find(r => r.name === opened?.name) || rows[0]);
  offer($('by'), state.row ? [] : metrics.map(name => [name, `worst by ${name}`]), by);
  offer($('sample'), rows.map((r, i) => [r.name, `${i + 1}. ${r.name}${r.shown ? ` (${r.shown})` : ''}`]), row?.name);
  $('sample').hidden = !rows.length;
  $('progress').textContent = !list.done ? `scoring ${list.samples.length} of ${list.total || '…'}`
    : list.failed?.length && rows.length ? `${list.failed.length} could not be scored: ${list.failed[0]}` : live ? '' : `The ${list.samples.length} worst. stipple view has all.`;
  if (!row) return list.failed && list.done ? say(list.failed[0], ' ', retry) : say(!list.done ? 'Scoring the samples…' : state.row ? 'None of these samples adds to that cell.' : 'There are no such samples.');

  const version = JSON.stringify([context, row.name, state.row, state.column]);
  if (opened?.version === version) return;
  if (opened?.asking?.version !== version) {
    const asking = { version, answers: Promise.all([fetchSample(state.open, query, row), versus && fetchSample(versus.id, { ...query, step: weightsOf(versus) }, row)]) };
    opened = { ...opened, context, asking };
    $('panels').setAttribute('aria-busy', true);
  }
  const [sample, second] = await opened.asking.answers;
  if (request !== viewerRequests) return;
  $('panels').removeAttribute('aria-busy');
  if (sample.error) return say(sample.error, ' ', retry);
  const comparable = second && !second.error && `${second.space}` === `${sample.space}` && second.prediction?.kind === sample.prediction?.kind;
  if (second && !comparable) $('progress').textContent = second.error ?? `${versus.name} reads this sample in another way.`;
  if (looking.name !== sample.name) Object.assign(looking, { name: sample.name, slice: null, scale: 1, x: 0, y: 0 });
  opened = { context, version, name: row.name, samples: comparable ? [sample, second] : [sample], names: [source.name, versus?.name], by };
  drawSample();
  dialog.dataset.sample = row.name;
}

function drawSample() {
  const { samples, names, by } = opened, [sample] = samples, { prediction, truth, classes } = sample;
  const kind = (truth ?? prediction)?.kind, shown = new Set();
  for (const layer of [truth, ...samples.map(s => s.prediction)].filter(Boolean)) {
    for (let i = 0; classes.length && i < sample.size; i++) if (layer.values[i] > 0) shown.add(kind === 'labels' ? layer.values[i] : typeAt(layer, i));
  }
  fill($('classes'), classes.map((c, i) => shown.has(i) && html('label', {}, html('input', {
    type: 'checkbox', checked: !looking.off.has(i), 'data-key': `class ${i}`,
    onchange() {
      if (!looking.off.delete(i)) looking.off.add(i);
      drawSample();
    },
  }), dot(c.colour), c.name)));
  const metrics = unique([by, ...overview.comparison.figures, 'loss']).filter(name => sample.figures?.[name] != null).slice(0, 4);
  fill($('scores'), metrics.map(name => html('span', {}, `${name} `, html('b', {}, samples.map(s => number(s.figures?.[name], name)).join(' against ')))),
    html('span', {}, sample.whole.toReversed().join('×'), `${sample.whole}` !== `${sample.space}` && ', shown reduced'), sample.note && html('span', {}, sample.note));
  opened.views = viewsOf(samples, names, looking.off, [state.row, state.column]);
  drawPanels();
}

function drawPanels() {
  const { samples: [sample], views } = opened, volume = sample.space.length === 3, { axis } = looking;
  $('slicing').hidden = !volume;
  if (volume) {
    const count = sample.whole[axis], last = sample.space[axis] - 1;
    looking.slice = Math.min(Math.max(looking.slice ?? fullestSlice(sample, axis, views), 0), last);
    const number = Math.floor((looking.slice + 0.5) * count / (last + 1));
    offer($('plane'), (sample.scan && sample.oriented ? ['axial', 'coronal', 'sagittal'] : ['z', 'y', 'x']).map((name, i) => [i, name]), axis);
    Object.assign($('slice'), { max: last, value: looking.slice });
    $('slice-shown').value = `${sample.reversed?.[axis] ? count - number : number + 1}/${count}`;
  }
  const plane = planeOf(sample, axis, looking.slice), sides = volume && sample.scan && sample.oriented ? ['RLAP', 'RLSI', 'APSI'][axis] : '';
  const base = picture(plane, views[0]), copy = () => {
    const canvas = html('canvas', { width: plane.width, height: plane.height });
    canvas.getContext('2d').drawImage(base, 0, 0);
    return canvas;
  };
  opened.plane = plane;
  fill($('panels'), views.map(view => html('figure', {},
    html('figcaption', {}, html('b', {}, view.title), html('span', { class: 'value' })),
    html('div', { class: 'port', role: 'img', 'aria-label': view.title, style: { 'aspect-ratio': plane.aspect } },
      html('div', { class: view.isDifference ? 'sheet grey' : 'sheet' }, view.opaque ? picture(plane, view) : [copy(), picture(plane, view, 'overlay')]),
      [...sides].map((letter, i) => html('span', { class: `side side${i}` }, letter))),
    html('div', { class: 'key' }, view.key?.()))));
  arrangePanels();
  move();
}

// arrangePanels takes the number of columns that makes the panels largest. A phone scrolls instead.
function arrangePanels() {
  if (!opened?.plane) return;
  const { clientWidth: width, clientHeight: height } = $('panels'), count = opened.views.length, gap = 12, words = 76;
  const widthIn = columns => Math.min((width + gap) / columns - gap, ((height + gap) / Math.ceil(count / columns) - gap - words) * opened.plane.aspect);
  const columns = Array.from({ length: count }, (_, i) => i + 1).reduce((a, b) => widthIn(b) > widthIn(a) ? b : a);
  $('panels').style.setProperty('--panel', `${Math.floor(Math.max(widthIn(columns), Math.min(width, 260)))}px`);
}

// move zooms about a point of a panel, and pans, in shares of its size. All panels move together.
function move({ factor = 1, about = [0.5, 0.5], by = [0, 0] } = {}) {
  const scale = Math.min(Math.max(looking.scale * factor, 1), 64), ratio = scale / looking.scale;
  const [x, y] = [looking.x, looking.y].map((at, i) => Math.min(Math.max(about[i] + (at - about[i]) * ratio + by[i], 1 - scale), 0));
  Object.assign(looking, { scale, x, y });
  $('panels').style.setProperty('--move', `translate(${100 * x}%, ${100 * y}%) scale(${scale})`);
}

const fingers = new Map();

function shareOf(event) {
  const box = event.target.closest('.port')?.getBoundingClientRect();
  return box && [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
}

function readOut([across, down]) {
  const { width, height, at } = opened.plane, within = (share, size) => Math.min(Math.max(Math.floor(share / looking.scale * size), 0), size - 1);
  const i = at(within(across - looking.x, width), within(down - looking.y, height));
  $('panels').querySelectorAll('.value').forEach((node, k) => { node.textContent = opened.views[k].describe?.(i) ?? ''; });
}

$('panels').onpointerdown = event => {
  if (!shareOf(event)) return;
  event.target.setPointerCapture(event.pointerId);
  fingers.set(event.pointerId, shareOf(event));
  readOut(shareOf(event));
};
$('panels').onpointerup = $('panels').onpointercancel = event => fingers.delete(event.pointerId);
$('panels').onpointermove = event => {
  const now = shareOf(event), before = fingers.get(event.pointerId), [, other] = [...fingers].find(([id]) => id !== event.pointerId) ?? [];
  if (!now) return;
  if (before) {
    const apart = from => Math.hypot(from[0] - other[0], from[1] - other[1]);
    move(other ? { factor: apart(now) / (apart(before) || 1), about: other } : { by: [now[0] - before[0], now[1] - before[1]] });
    fingers.set(event.pointerId, now);
  }
  readOut(now);
};
$('panels').addEventListener('wheel', event => {
  if (!shareOf(event)) return;
  event.preventDefault();
  move({ factor: 1.25 ** -Math.sign(event.deltaY), about: shareOf(event) });
}, { passive: false });

function stepThrough(menu, by) {
  const option = menu.options[menu.selectedIndex + by];
  if (!option) return;
  menu.value = option.value;
  menu.oninput();
}

function slide(by) {
  if (!opened?.views || $('slicing').hidden) return;
  looking.slice += by;
  drawPanels();
}

$('viewer').onkeydown = event => {
  const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
  const action = dx == null ? {
    PageUp: () => slide(1), PageDown: () => slide(-1), '+': $('closer').onclick, '=': $('closer').onclick, '-': $('further').onclick, 0: () => move({ factor: 0 }),
  }[event.key] : event.shiftKey ? () => move({ by: [-dx / 5, -dy / 5] }) : dx ? () => stepThrough($('sample'), dx) : () => stepThrough($('weights'), -dy);
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches('select, [type=range]')) return;
  event.preventDefault();
  action();
};
$('viewer').onclose = () => !$('viewer').open && state.open && openViewer({ open: null });
$('close').onclick = () => $('viewer').close();
$('previous').onclick = () => stepThrough($('sample'), -1);
$('next').onclick = () => stepThrough($('sample'), 1);
$('closer').onclick = () => move({ factor: 1.5 });
$('further').onclick = () => move({ factor: 1 / 1.5 });
$('cell').onclick = () => look({ row: null, column: null });
$('pool').oninput = () => look({ pool: $('pool').value, sample: null });
$('by').oninput = () => look({ by: $('by').value, sample: null });
for (const key of ['sample', 'weights', 'versus']) $(key).oninput = () => look({ sample: $('sample').value, [key]: $(key).value });
$('slice').oninput = () => slide(+$('slice').value - looking.slice);
$('plane').oninput = () => {
  Object.assign(looking, { axis: +$('plane').value, slice: null, scale: 1 });
  drawPanels();
};
$('tint').oninput = () => choose({ opacity: $('tint').value });
bound.push(() => { $('tint').value = state.opacity; });
new ResizeObserver(arrangePanels).observe($('panels'));

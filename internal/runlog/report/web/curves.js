// The Curves section. One run is coloured by split; several are coloured by run, with training faint.

const axisName = () => state.axis === 'time' ? 'time' : 'step';

function zoomed() {
  const span = state.zoom.split(',').map(Number);
  return span[1] > span[0] && span.every(Number.isFinite) ? span : null;
}

const findCurve = (run, split, metric) => run.curves.find(c => c.split === split && c.figure === metric)?.points;
const charted = metric => overall(metric) || metric.startsWith('lr/');

// Bookkeeping, variants such as dice_flip, and metrics that never leave zero wait under "More metrics".
function secondary(metric, lines) {
  if (/^(epoch|seconds|loss_smooth|loss_scale|data_wait_ms)$|^epoch_|^lr\//.test(metric)) return true;
  const variant = lines.some(line => line.metric !== 'loss' && metric.startsWith(`${line.metric}_`));
  return variant && !overview.comparison.figures.includes(metric) || lines.every(line => line.metric !== metric || line.points.every(p => !p.raw));
}

// clock gives the seconds that a run had trained for at a step.
function clock(run) {
  const known = [[0, 0], ...findCurve(run, 'train', 'seconds') ?? []];
  return step => {
    const after = known.findIndex(([at]) => at > step);
    if (after < 0) return known.at(-1)[1];
    const [from, then] = known[after - 1], [to, later] = known[after];
    return then + (later - then) * (step - from) / (to - from);
  };
}

// smoothed is an exponential moving average with bias correction, as in TensorBoard.
function smoothed(points, weight, toX) {
  let sum = 0, total = 0;
  return points.map(([step, raw, low = raw, high = raw]) => {
    sum = weight * sum + raw;
    total = weight * total + 1;
    return { x: toX(step), y: sum / total, raw, low, high };
  });
}

function linesOf(run, alone) {
  const toX = axisName() === 'time' ? clock(run) : step => step, best = resultOf(run);
  const sets = unique(run.curves.map(c => c.split)).filter(split => split !== 'train');
  return run.curves.filter(c => charted(c.figure) && (alone || c.split === 'train' || c.split === best.set)).map(({ split, figure: metric, points }) => ({
    metric,
    label: alone ? split : `${run.name} · ${split}`,
    colour: !alone ? palette(placeOf(run)) : split === 'train' && sets.length ? 'var(--training)' : palette(placeOf(run) + Math.max(sets.indexOf(split), 0)),
    faint: split === 'train' && (!alone || sets.some(set => findCurve(run, set, metric))),
    best: split === best.set && metric === best.figure ? toX(best.step) : null,
    points: smoothed(points, split === 'train' && !metric.startsWith('lr') ? Math.min(+state.smoothing || 0, 0.99) : 0, toX),
  }));
}

function legend(lines, alone) {
  const key = (text, colour, faint) => html('span', {}, html('i', { class: faint ? 'stroke faint' : 'stroke', style: { color: colour } }), text);
  const keys = alone ? [...new Map(lines.map(line => [line.label, line.colour]))].map(([label, colour]) => key(label, colour))
    : [key('validation', 'var(--text)'), key('training', 'var(--text)', true)];
  return [keys, lines.some(line => line.best != null) && html('span', {}, html('i', { class: 'ring' }), 'best weights'),
    html('span', { class: 'hint' }, 'Drag to zoom, or use ← → and + −')];
}

function drawCurves() {
  const runs = shownRuns(), lines = runs.flatMap(run => linesOf(run, runs.length === 1));
  const main = overview.comparison.figures, filter = state.filter.trim().toLowerCase();
  const rank = metric => metric === 'loss' ? -1 : main.includes(metric) ? main.indexOf(metric) : main.length + !metric.startsWith('loss');
  const metrics = unique(lines.map(line => line.metric)).filter(f => f.toLowerCase().includes(filter)).sort((a, b) => rank(a) - rank(b) || natural(a, b));
  const draw = metric => {
    const own = lines.filter(line => line.metric === metric).sort((a, b) => b.faint - a.faint);
    const span = zoomed() ?? [0, Math.max(1, ...own.map(line => line.points.at(-1).x))];
    const options = { span, axis: axes[axisName()], log: !!state.log, zoom };
    return card(metric, runs.length === 1 && `latest on ${own.at(-1).label}: ${number(own.at(-1).points.at(-1).raw, metric)}`, chart(metric, own, options));
  };
  const first = metrics.filter(f => filter || !secondary(f, lines)), rest = metrics.filter(f => !first.includes(f));
  hideTooltip();
  fill($('legend'), first.length > 0 && legend(lines, runs.length === 1));
  fill($('charts'), first.length ? first.map(draw) : empty(filter ? 'No metric has that in its name.' : 'Nothing has been logged yet.'));
  fill($('more-charts'), !!state.more && rest.map(draw));
  $('more').hidden = !rest.length;
  $('unzoom').hidden = !zoomed();
  if (pointer) document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest('.chart')?.onpointermove(pointer);
}

function zoom(span) {
  if (!span || span[1] - span[0] >= 1) choose({ zoom: span?.map(x => +x.toFixed(2)) }, { step: true });
  drawCurves();
}

for (const key of ['filter', 'smoothing', 'log']) bind(key, drawCurves);
bind('axis', () => zoom(null));
$('unzoom').onclick = () => zoom(null);
$('more').ontoggle = () => {
  if ($('more').open === !!state.more) return;
  choose({ more: $('more').open ? 'on' : '' });
  drawCurves();
};

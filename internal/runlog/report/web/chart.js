// Line charts. A line is {label, colour, faint, best, points}, and a point {x, y, raw, low, high},
// where y may be smoothed.

const frame = { width: 360, height: 200, left: 44, right: 350, top: 10, bottom: 178 };

function linearScale(low, high, from, to, steps) {
  const scale = x => from + (to - from) * (x - low) / (high - low);
  const rough = (high - low) / 6.5, power = 10 ** Math.floor(Math.log10(rough));
  const step = [...steps ?? [], ...[1, 2, 5, 10].map(m => m * power)].find(s => s >= rough);
  const first = Math.ceil(low / step);
  scale.ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
  scale.invert = at => low + (high - low) * (at - from) / (to - from);
  return scale;
}

function logScale(low, high, from, to) {
  const exponent = linearScale(Math.log10(low), Math.log10(high), from, to, [1]), scale = x => exponent(Math.log10(Math.max(x, low / 10)));
  const decades = Math.log10(high / low), first = Math.floor(Math.log10(low));
  if (decades < 1) scale.ticks = linearScale(low, high, from, to).ticks;
  else if (decades > 2.4) scale.ticks = exponent.ticks.map(e => 10 ** e);
  else scale.ticks = [0, 1, 2, 3].flatMap(e => [1, 2, 5].map(m => m * 10 ** (first + e))).filter(x => x >= low && x <= high);
  return scale;
}

function verticalScale(values, log) {
  const positive = values.filter(y => y > 0), logarithmic = log && positive.length > 0;
  const spread = logarithmic ? positive.map(Math.log10) : values;
  const low = spread.reduce((a, b) => Math.min(a, b)), high = spread.reduce((a, b) => Math.max(a, b));
  const margin = (high - low) * 0.06 || Math.abs(high) * 0.1 || 1;
  return logarithmic ? logScale(10 ** (low - margin), 10 ** (high + margin), frame.bottom, frame.top)
    : linearScale(low - margin, high + margin, frame.bottom, frame.top);
}

function tickLabel(x) {
  const size = Math.abs(x), short = y => +y.toPrecision(5);
  if (size >= 1e9 || size > 0 && size < 0.99e-4) return short(x).toExponential().replace('+', '');
  return size >= 1e6 ? `${short(x / 1e6)}M` : size >= 1e4 ? `${short(x / 1e3)}k` : `${short(x)}`;
}

const axes = {
  step: { steps: [1], tick: tickLabel, title: x => `Step ${whole(x)}` },
  time: { steps: [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400], tick: duration, title: x => `After ${duration(x)}` },
};

const nearest = (points, x) => points.reduce((a, b) => Math.abs(b.x - x) < Math.abs(a.x - x) ? b : a);
const path = pairs => pairs.map(([x, y], i) => `${i ? 'L' : 'M'}${x.toFixed(1)} ${y.toFixed(1)}`).join('');

function drawLine({ points, colour, faint, best }, x, y) {
  const along = key => points.map(p => [x(p.x), y(p[key])]), marked = best != null && nearest(points, best);
  return svg('g', { class: faint ? 'line faint' : 'line', style: { color: colour } },
    points.some(p => p.low < p.high) && svg('path', { class: 'range', d: path([...along('low'), ...along('high').reverse()]) }),
    points.some(p => p.raw !== p.y) && svg('path', { class: 'raw', d: path(along('raw')) }),
    svg('path', { d: path(along('y')) }),
    points.length <= (faint ? 1 : 24) && along('y').map(([cx, cy]) => svg('circle', { cx, cy, r: 2.2 })),
    marked && svg('circle', { class: 'best', cx: x(marked.x), cy: y(marked.y), r: 4.5 }));
}

// These outlast a redrawing: where the pointer is over a chart, and where the keyboard's cursor is, as a share of the width.
let pointer = null, dragging = false, keyCursor = 1;

// chart draws the lines between the two ends of span, and calls zoom with the span that a drag selects.
function chart(title, lines, { span, axis, log, zoom }) {
  const { width, height, left, right, top, bottom } = frame;
  const seen = lines.flatMap(line => {
    const inside = line.points.filter(p => p.x >= span[0] && p.x <= span[1]);
    return inside.length ? inside : span.map(end => nearest(line.points, end));
  });
  const x = linearScale(...span, left, right - 6, axis.steps), y = verticalScale(seen.map(p => p.y), log);
  const cursor = svg('g', { class: 'cursor' }), plot = [left, 0, right - left, bottom];
  let dragFrom = null;

  const place = event => {
    const box = node.getBoundingClientRect();
    return Math.min(Math.max((event.clientX - box.left) * width / box.width, left), right);
  };
  const hover = event => {
    const at = place(event), hits = lines.map(line => ({ line, point: nearest(line.points, x.invert(at)) })).sort((a, b) => b.point.y - a.point.y);
    const here = nearest(hits.map(hit => hit.point), x.invert(at)).x;
    fill(cursor,
      dragFrom != null && svg('rect', { x: Math.min(at, dragFrom), width: Math.abs(at - dragFrom), y: top, height: bottom - top }),
      svg('line', { x1: x(here), x2: x(here), y1: top, y2: bottom }),
      hits.map(({ line, point }) => svg('circle', { cx: x(point.x), cy: y(point.y), r: 3.5, style: { color: line.colour } })));
    const smooth = hits.some(({ point }) => Math.abs(point.y - point.raw) > 1e-9 * Math.abs(point.raw)), mostRows = 16;
    const heading = smooth && html('tr', {}, html('th'), html('th', { class: 'number' }, 'value'), html('th', { class: 'number' }, 'smoothed'));
    showTooltip(node, event, html('b', {}, axis.title(here)), hits.length > mostRows && `the highest ${mostRows} of ${hits.length}`, html('table', {}, heading, hits.slice(0, mostRows).map(({ line, point }) => html('tr', {},
      html('td', {}, dot(line.colour), line.label), html('td', { class: 'number' }, number(point.raw)), smooth && html('td', { class: 'number' }, number(point.y)),
      html('td', { class: 'muted' }, point.x !== here && `at ${axis.tick(Math.round(point.x))}`)))));
  };
  const keyPlace = () => left + keyCursor * (right - 6 - left), showKeyCursor = () => hover(beside(node, keyPlace() / width));
  const leave = () => {
    fill(cursor);
    hideTooltip(node);
  };
  const endDrag = () => {
    [dragFrom, dragging] = [null, false];
    if (stale) drawAll();
  };
  const node = svg('svg', {
    class: 'chart', viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': title, tabindex: 0, 'data-key': `chart ${title}`,
    onpointermove(event) { hover(pointer = event); },
    onpointerdown(event) {
      [dragFrom, dragging] = [place(event), true];
      node.setPointerCapture(event.pointerId);
      hover(pointer = event);
    },
    onpointerup(event) {
      const ends = [dragFrom ?? place(event), place(event)].sort((a, b) => a - b);
      endDrag();
      if (ends[1] - ends[0] > 6) zoom(ends.map(x.invert));
    },
    onpointercancel: endDrag,
    onpointerleave(event) {
      if (event.pointerType === 'touch') return; // a finger leaves as it lifts, before anyone has read
      pointer = null;
      leave();
    },
    onkeydown(event) {
      const at = x.invert(keyPlace()), xs = unique(seen.map(p => p.x)).sort((a, b) => a - b), here = xs.indexOf(nearest(seen, at).x);
      const stride = Math.ceil(xs.length / 60), to = { ArrowLeft: here - stride, ArrowRight: here + stride, Home: 0, End: xs.length }[event.key];
      if (to != null) {
        keyCursor = (xs[Math.min(Math.max(to, 0), xs.length - 1)] - span[0]) / (span[1] - span[0]);
        showKeyCursor();
      } else if (['+', '=', '-'].includes(event.key) && !event.ctrlKey && !event.metaKey) zoom(event.key === '-' ? null : span.map(end => (end + at) / 2));
      else return;
      event.preventDefault();
    },
    ondblclick: () => zoom(null),
  },
  y.ticks.map(t => [svg('line', { x1: left, x2: right, y1: y(t), y2: y(t) }), svg('text', { x: left - 7, y: y(t) + 3.5, 'text-anchor': 'end' }, tickLabel(t))]),
  x.ticks.map(t => svg('text', { x: x(t), y: bottom + 16, 'text-anchor': 'middle' }, axis.tick(t))),
  svg('svg', { x: left, width: right - left, height: bottom, viewBox: plot.join(' ') }, lines.map(line => drawLine(line, x, y)), cursor));
  node.addEventListener('focus', () => node.matches(':focus-visible') && showKeyCursor());
  node.addEventListener('blur', leave);
  return node;
}

function sparkline(points) {
  const values = points.map(p => p[1]), low = Math.min(...values), high = Math.max(...values);
  const x = linearScale(points[0][0], points.at(-1)[0] + 1e-3, 1, 71), y = value => 16 - 14 * (value - low) / (high - low || 1);
  return svg('svg', { class: 'sparkline', viewBox: '0 0 72 18' }, svg('path', { d: path(points.map(p => [x(p[0]), y(p[1])])) }));
}

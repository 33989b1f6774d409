// The scripts in this folder are joined into one module. Names reach the page only as
// text nodes and attribute values, never as markup.

const $ = id => document.getElementById(id);

// Styles go through the object model, since the page's policy forbids style attributes.
function build(node, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return fill(node, children);
}

// fill replaces a node's children, which may be nested lists with gaps.
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(child => child != null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const card = (title, note, ...content) => html('div', { class: 'card' }, html('h3', {}, title, html('small', {}, note)), content);
const empty = text => html('p', { class: 'empty' }, text);
const palette = index => `var(--c${index % 10})`;
const dot = colour => html('i', { class: 'dot', style: { color: colour } });
const runLabel = run => html('span', { class: 'name' }, dot(palette(run.id)), run.name);

const unique = items => [...new Set(items)];
const natural = new Intl.Collator('en', { numeric: true }).compare;
const overall = metric => !metric.includes('/');
const whole = x => Math.round(x).toLocaleString('en');

const counts = /^(epoch_)?(empty|skipped|loss_scale)(_ema)?(_flip)?$/;

function number(x, metric = '') {
  if (x == null) return '–';
  if (counts.test(metric) && Number.isInteger(x)) return whole(x);
  const size = Math.abs(x);
  if (size >= 1e7 || size > 0 && size < 1e-3) return x.toExponential(2);
  return size >= 1000 ? whole(x) : x.toFixed(size >= 100 ? 1 : size >= 10 ? 2 : 4);
}

function duration(seconds) {
  const units = [[86400, 'd'], [3600, 'h'], [60, 'm'], [1, 's']], total = Math.round(seconds);
  const at = units.findIndex(([size]) => total >= size);
  if (at < 0) return '0s';
  const [[size, name], [smaller, smallerName] = []] = units.slice(at), rest = Math.floor(total % size / smaller);
  return Math.floor(total / size) + name + (rest ? ` ${rest}${smallerName}` : '');
}

// table takes columns of {title, value, show, kind}, where value gives what a click on the
// title sorts by. Tables with the same name share their order, so it outlasts an update.
const orders = new Map();

function table(name, columns, rows) {
  const node = html('div', { class: 'scroll' });
  const draw = () => {
    const { title, sign } = orders.get(name) ?? {}, key = columns.find(c => c.title === title)?.value;
    const compare = (a, b) => (a == null) - (b == null) || sign * (typeof a === 'number' ? a - b : natural(a, b));
    const heading = c => html('th', { class: c.kind, 'aria-sort': c.title === title && (sign > 0 ? 'ascending' : 'descending') },
      !c.value ? c.title : html('button', {
        onclick() {
          orders.set(name, { title: c.title, sign: c.title === title ? -sign : 1 });
          draw();
        },
      }, c.title));
    return fill(node, html('table', {},
      html('thead', {}, html('tr', {}, columns.map(heading))),
      html('tbody', {}, (key ? rows.toSorted((a, b) => compare(key(a), key(b))) : rows).map(row =>
        html('tr', { class: row.kind }, columns.map(c => html('td', { class: c.kind }, (c.show ?? c.value)(row))))))));
  };
  return draw();
}

const metricColumn = (title, value) => ({ title, value, kind: 'number', show: row => number(value(row), title) });

function showTooltip(event, ...content) {
  const tip = fill($('tooltip'), content), margin = 16;
  tip.hidden = false;
  const fits = event.clientX + 2 * margin + tip.offsetWidth < innerWidth;
  tip.style.left = `${Math.max(0, event.clientX + (fits ? margin : -margin - tip.offsetWidth))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + margin, innerHeight - tip.offsetHeight - margin))}px`;
}

const hideTooltip = () => { $('tooltip').hidden = true; };

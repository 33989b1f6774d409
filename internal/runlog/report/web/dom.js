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

// fill replaces a node's children, which may be nested lists with gaps. The focus passes to the child with the same data-key.
function fill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren(...children.flat(Infinity).filter(child => child != null && child !== false));
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return node;
}

const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const card = (title, note, ...content) => html('div', { class: 'card' }, html('h3', {}, title, html('small', {}, note)), content);
const empty = text => html('p', { class: 'empty' }, text);
// Beyond ten colours, hues are a golden angle apart, at three lightnesses.
const palette = i => i < 10 ? `var(--c${i})` : `oklch(${[0.52, 0.64, 0.76][i % 3]} 0.15 ${(137.508 * i % 360).toFixed(1)})`;

// Runs take colours in order of their names, and one that comes later takes the next.
const places = new Map();

function placeOf(run) {
  if (!places.has(run.id)) for (const { id } of overview.runs.toSorted((a, b) => natural(a.name, b.name))) places.set(id, places.get(id) ?? places.size);
  return places.get(run.id);
}

const dot = colour => html('i', { class: 'dot', style: { color: colour } });
const runLabel = run => html('span', { class: 'name' }, dot(palette(placeOf(run))), run.name);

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

// A setting is text, but sorts as the number that it is.
function ascending(a, b) {
  const [x, y] = [a, b].map(value => value === '' ? NaN : +value);
  return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) || natural(a, b) : x - y;
}

// table takes columns of {title, value, show, kind}, where value gives what a click on the title sorts by.
// A list among the rows is a group that stays together, with its mean last.
function table(name, columns, rows) {
  const node = html('div', { class: 'scroll' });
  const draw = () => {
    const orders = new URLSearchParams(state.sort), order = orders.get(name) ?? '', title = order.slice(1), sign = order[0] === '-' ? -1 : 1;
    const key = columns.find(c => c.title === title)?.value;
    const compare = (a, b) => !key ? 0 : (key(a) == null) - (key(b) == null) || sign * ascending(key(a), key(b)) || 0;
    const leader = group => group.at(-1).kind === 'mean' && key && typeof key(group.at(-1)) === 'number' ? group.at(-1) : group[0];
    const groups = rows.map(row => [row].flat().toSorted((a, b) => (a.kind === 'mean') - (b.kind === 'mean') || compare(a, b)));
    const heading = c => html('th', { class: c.kind, 'aria-sort': !!key && c.title === title && (sign > 0 ? 'ascending' : 'descending') },
      !c.value ? c.title : html('button', {
        'data-key': `sort ${name} ${c.title}`,
        onclick() {
          orders.set(name, (c.title === title && sign > 0 ? '-' : '+') + c.title);
          choose({ sort: orders });
          draw();
        },
      }, c.title));
    const line = row => html('tr', { class: row.kind }, columns.map(c => html('td', { class: c.kind }, (c.show ?? c.value)(row))));
    return fill(node, html('table', {}, html('thead', {}, html('tr', {}, columns.map(heading))),
      groups.sort((a, b) => compare(leader(a), leader(b))).map(group => html('tbody', { class: group.length > 1 && 'group' }, group.map(line)))));
  };
  return draw();
}

const metricColumn = (title, value) => ({ title, value, kind: 'number', show: row => number(value(row), title) });

let tooltipOwner = null;

function showTooltip(owner, event, ...content) {
  const tip = fill($('tooltip'), content), margin = 16;
  [tip.hidden, tooltipOwner] = [false, owner];
  const fits = event.clientX + 2 * margin + tip.offsetWidth < innerWidth;
  tip.style.left = `${Math.max(0, event.clientX + (fits ? margin : -margin - tip.offsetWidth))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + margin, innerHeight - tip.offsetHeight - margin))}px`;
}

// A touch shows one element's tooltip before another has lost the focus, so each hides only its own.
const hideTooltip = (owner = tooltipOwner) => { $('tooltip').hidden ||= owner === tooltipOwner; };

// beside stands in for a pointer at a place in an element, for the keyboard.
function beside(node, share = 1) {
  const box = node.getBoundingClientRect();
  return { clientX: box.left + share * box.width, clientY: box.top + box.height / 2 };
}

// offer leaves a menu alone unless it has changed, since redrawing would close it.
function offer(menu, choices, chosen) {
  if (JSON.stringify(choices) !== menu.dataset.choices) fill(menu, choices.map(([value, text]) => html('option', { value }, text)));
  menu.dataset.choices = JSON.stringify(choices);
  menu.value = chosen;
  menu.hidden = choices.length < 2;
}

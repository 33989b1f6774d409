// Turns a packed sample into pictures. A view of it is {title, paint, describe, key}: paint gives a pixel's colour
// and alpha, or nothing; describe says what is there; and key explains the colours.

async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), c => c.charCodeAt(0));
  return new Uint8Array(await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'))).arrayBuffer());
}

async function floats(base64) {
  const planes = await inflate(base64), count = planes.length / 4, bits = new Uint32Array(count);
  for (let i = 0; i < count; i++) bits[i] = planes[i] | planes[count + i] << 8 | planes[2 * count + i] << 16 | planes[3 * count + i] << 24;
  return new Float32Array(bits.buffer);
}

async function unpack(sample) {
  const layers = await Promise.all(sample.layers.map(async layer => ({
    ...layer, values: await (layer.kind === 'image' ? inflate : floats)(layer.values), types: layer.types && await floats(layer.types),
  })));
  const withRole = role => layers.filter(layer => layer.role === role), [prediction] = withRole('prediction');
  const classes = (sample.classes ?? []).map(([name, colour]) => ({ name, colour, rgb: [1, 3, 5].map(at => parseInt(colour.slice(at, at + 2), 16)) }));
  const size = sample.space.reduce((a, b) => a * b), truth = withRole('truth')[0] ?? (prediction?.kind === 'image' ? layers[0] : null);
  return { ...sample, size, classes, inputs: withRole('input'), truth, prediction, extras: withRole('extra') };
}

const short = x => Number.isFinite(x) ? `${+x.toPrecision(3)}` : 'unknown';
const css = rgb => `rgb(${rgb.join(' ')})`;
const swatch = (rgb, text) => html('span', {}, dot(css(rgb)), text);

// range leaves out the extreme half percent.
function range(size, value) {
  const values = [];
  for (let i = 0; i < size; i += Math.floor(size / 30000) | 1) if (Number.isFinite(value(i))) values.push(value(i));
  values.sort((a, b) => a - b);
  const margin = Math.floor(values.length / 200);
  return values.length ? [values[margin], values.at(-1 - margin)] : [0, 1];
}

function imageView({ title, values, channels }) {
  const paint = i => channels === 3 ? [values[3 * i], values[3 * i + 1], values[3 * i + 2], 255] : [values[i], values[i], values[i], 255];
  return { title, paint, opaque: true };
}

function amountView(title, value, [low, high], unit) {
  const share = x => Math.min(Math.max((x - low) / (high - low) || 0, 0), 1), stops = [0, 32, 64, 96, 128, 160, 192, 224, 255];
  const shades = colourmap.map(rgb => [...rgb, 255]), withUnit = x => `${short(x)} ${Number.isFinite(x) ? unit ?? '' : ''}`.trim();
  return {
    title, describe: i => withUnit(value(i)), amount: value,
    paint: i => Number.isFinite(value(i)) && shades[Math.round(255 * share(value(i)))],
    key: () => [withUnit(low), html('i', { class: 'bar', style: { background: `linear-gradient(90deg, ${stops.map(i => css(colourmap[i]))})` } }), withUnit(high)],
  };
}

function flowColour(u, v, longest) {
  const place = (wheel.length - 1) * (Math.atan2(-v, -u) / Math.PI + 1) / 2, first = Math.floor(place), next = wheel[(first + 1) % wheel.length];
  const strength = Math.min(Math.hypot(u, v) / (longest || 1), 1);
  return [...wheel[first].map((c, k) => 255 + strength * (c + (place - first) * (next[k] - c) - 255)), 255];
}

function flowView({ title, values }, longest) {
  const side = 44, inWheel = i => [2 * (i % side + 0.5) / side - 1, 2 * (Math.floor(i / side) + 0.5) / side - 1];
  return {
    title, describe: i => Number.isFinite(values[2 * i]) ? `${short(values[2 * i])}, ${short(values[2 * i + 1])} px` : 'unknown',
    paint: i => Number.isFinite(values[2 * i]) && flowColour(values[2 * i], values[2 * i + 1], longest),
    key: () => [
      picture({ width: side, height: side, at: (x, y) => y * side + x }, { paint: i => Math.hypot(...inWheel(i)) <= 1 && flowColour(...inWheel(i), 1) }, 'wheel'),
      `direction; the rim is ${short(longest)} px`],
  };
}

// Regions are tinted, and their edges are solid. region gives the same number throughout one.
const tinted = (region, colour) => ({ region, paint: (i, edge) => colour(i) && [...colour(i), edge ? 255 : 110] });
const ignored = [200, 200, 200], missed = [70, 150, 255], spurious = [255, 140, 20], confused = [240, 60, 220], found = [60, 200, 120];
const typeAt = (layer, i) => layer.types ? Math.max(layer.types[i], 0) : 0;

function regionView(layer, classes, off) {
  const { title, values, kind } = layer, classAt = i => kind === 'labels' ? values[i] : typeAt(layer, i);
  const name = i => classes[classAt(i)]?.name ?? classAt(i), present = values.some(v => v < 0);
  return {
    title, ...tinted(i => values[i], i => values[i] < 0 ? ignored : values[i] > 0 && !off.has(classAt(i)) && classes[classAt(i)]?.rgb),
    describe: i => values[i] < 0 ? 'ignored' : kind === 'labels' ? name(i) : values[i] ? `${name(i)}, id ${values[i]}` : 'background',
    key: () => present && swatch(ignored, 'ignored'),
  };
}

function labelErrors({ truth, prediction, classes }, off, cell) {
  const [t, p] = [truth.values, prediction.values], shown = c => c > 0 && !off.has(c);
  const [row, column] = cell.map(name => classes.findIndex(c => c.name === name)), only = row >= 0 && column >= 0;
  const colour = only ? i => t[i] === row && p[i] === column && confused
    : i => t[i] >= 0 && t[i] !== p[i] && (shown(t[i]) || shown(p[i])) && (!p[i] ? missed : !t[i] ? spurious : confused);
  return {
    paint: i => colour(i) && [...colour(i), 235], amount: i => +!!colour(i),
    key: () => only ? swatch(confused, `${cell[0]} predicted as ${cell[1]}`)
      : [swatch(missed, 'missed'), swatch(spurious, 'false'), classes.length > 2 && swatch(confused, 'wrong class')],
  };
}

// Objects match if their intersection is over half their union, as in panoptic quality.
function objectErrors({ truth, prediction, size }, off) {
  const [t, p] = [truth.values, prediction.values], count = (map, key) => map.set(key, (map.get(key) ?? 0) + 1);
  const truths = new Map(), predictions = new Map(), overlaps = new Map(), types = [new Map(), new Map()];
  for (let i = 0; i < size; i++) {
    if (t[i] > 0) count(truths, t[i]), types[0].set(t[i], typeAt(truth, i));
    if (p[i] > 0 && t[i] >= 0) count(predictions, p[i]), types[1].set(p[i], typeAt(prediction, i));
    if (t[i] > 0 && p[i] > 0) count(overlaps.get(t[i]) ?? overlaps.set(t[i], new Map()).get(t[i]), p[i]);
  }
  const matched = new Set(), verdicts = new Map();
  for (const [id, partners] of overlaps) {
    for (const [other, both] of partners) {
      if (2 * both <= truths.get(id) + predictions.get(other) - both) continue;
      matched.add(id);
      verdicts.set(other, types[0].get(id) && types[0].get(id) !== types[1].get(other) ? confused : found);
    }
  }
  const isMissed = i => t[i] > 0 && !matched.has(t[i]) && !off.has(typeAt(truth, i));
  const colour = i => isMissed(i) ? missed : p[i] > 0 && t[i] >= 0 && !off.has(typeAt(prediction, i)) && (verdicts.get(p[i]) ?? spurious);
  const wrongType = [...verdicts.values()].filter(v => v === confused).length, { region, paint } = tinted(i => isMissed(i) ? -t[i] : p[i], colour);
  return {
    region, paint: (i, edge) => colour(i) === found ? edge && [...found, 200] : paint(i, edge), amount: i => +(colour(i) && colour(i) !== found),
    key: () => [swatch(found, `${matched.size - wrongType} found`), swatch(missed, `${truths.size - matched.size} missed`),
      swatch(spurious, `${predictions.size - matched.size} false`), truth.types && swatch(confused, `${wrongType} of the wrong type`)],
  };
}

const lengthAt = ({ values, channels }) => i => channels === 2 ? Math.hypot(values[2 * i], values[2 * i + 1]) : values[i];

function errorAt({ truth, prediction }) {
  const [t, p, n] = [truth.values, prediction.values, truth.channels];
  return truth.kind !== 'image' ? i => n === 2 ? Math.hypot(t[2 * i] - p[2 * i], t[2 * i + 1] - p[2 * i + 1]) : Math.abs(t[i] - p[i])
    : i => (Math.abs(t[n * i] - p[n * i]) + Math.abs(t[n * i + (n >> 1)] - p[n * i + (n >> 1)]) + Math.abs(t[n * i + n - 1] - p[n * i + n - 1])) / 3;
}

// viewsOf takes a sample as one run or two have predicted it. The first sets the scales of both.
function viewsOf(samples, names, off, cell) {
  const [first] = samples, { truth, size, unit } = first, guide = truth ?? first.prediction;
  const [low, high] = guide ? range(size, lengthAt(guide)) : [];
  const layerView = (layer, { classes }) => ({
    image: () => imageView(layer), labels: () => regionView(layer, classes, off), instances: () => regionView(layer, classes, off),
    flow: () => flowView(layer, high),
    disparity: () => amountView(layer.title, lengthAt(layer), [low, high], unit),
    depth: () => amountView(layer.title, lengthAt(layer), [high, low], unit), // near is bright, as for disparity
    amount: () => amountView(layer.title, lengthAt(layer), [0, range(size, lengthAt(layer))[1]], unit),
  })[layer.kind]();
  const difference = sample => ({
    ...truth.kind === 'labels' ? labelErrors(sample, off, cell) : truth.kind === 'instances' ? objectErrors(sample, off)
      : amountView('', errorAt(sample), [0, range(size, errorAt(first))[1]], truth.kind === 'image' ? 'of 255' : unit),
    title: 'difference', isDifference: true,
  });
  return [
    ...first.inputs.map(imageView), ...truth?.role === 'truth' ? [layerView(truth, first)] : [],
    ...samples.flatMap((sample, i) => !sample.prediction ? [] :
      [layerView(sample.prediction, sample), ...truth ? [difference(sample)] : [], ...i ? [] : sample.extras.map(layer => layerView(layer, sample))]
        .map(view => ({ ...view, title: samples.length > 1 ? `${view.title}: ${names[i]}` : view.title }))),
  ];
}

// planeOf is an image, or a slice of a volume. A scan is turned as radiologists see it.
function planeOf({ space, whole, spacing, scan }, axis, slice) {
  const across = space.length === 2 ? [0, 1] : [0, 1, 2].filter(a => a !== axis);
  const strides = space.map((_, a) => space.slice(a + 1).reduce((x, y) => x * y, 1)), [height, width] = across.map(a => space[a]);
  const [tall, wide] = across.map(a => whole[a] * (spacing?.length === space.length ? spacing[a] : 1)), start = space.length === 3 ? slice * strides[axis] : 0;
  const turn = (x, size) => scan ? size - 1 - x : x;
  return { width, height, aspect: Math.min(Math.max(wide / tall, 1 / 16), 16), at: (x, y) => start + turn(y, height) * strides[across[0]] + turn(x, width) * strides[across[1]] };
}

function picture({ width, height, at }, { paint, region }, kind) {
  const canvas = html('canvas', { width, height, class: kind }), image = new ImageData(width, height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const i = at(x, y), own = region?.(i);
      const edge = region && (own !== region(at(Math.max(x - 1, 0), y)) || own !== region(at(Math.min(x + 1, width - 1), y)) ||
        own !== region(at(x, Math.max(y - 1, 0))) || own !== region(at(x, Math.min(y + 1, height - 1))));
      const colour = paint(i, edge);
      if (colour) image.data.set(colour, 4 * (y * width + x));
    }
  }
  canvas.getContext('2d').putImageData(image, 0, 0);
  return canvas;
}

// fullestSlice is the one with most error, or else with most in it, or else the middle one.
function fullestSlice(sample, axis, views) {
  const amount = views.find(view => view.isDifference)?.amount ?? (i => sample.prediction?.values[i] > 0);
  const totals = Array.from({ length: sample.space[axis] }, (_, slice) => {
    const { width, height, at } = planeOf(sample, axis, slice);
    let total = 0;
    for (let i = 0; i < width * height; i += Math.floor(width * height / 20000) | 1) total += amount(at(i % width, Math.floor(i / width))) || 0;
    return total;
  });
  return Math.max(...totals) > 0 ? totals.indexOf(Math.max(...totals)) : sample.space[axis] >> 1;
}

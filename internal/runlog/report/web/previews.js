// Previews. A picture is cut into the panels of its layout, which are set out to fit the page.
// Each lies over the first of its row, which is the input, and --opacity fades it.

async function loadPreview(preview) {
  const image = new Image();
  image.src = preview.source;
  return image.decode().then(() => ({ ...preview, image }), () => null);
}

function crop({ image, width }, box) {
  const [left, top, w, h] = box.map(x => x * image.naturalWidth / width);
  const canvas = html('canvas', { width: Math.ceil(w), height: Math.ceil(h) });
  canvas.getContext('2d').drawImage(image, left, top, w, h, 0, 0, canvas.width, canvas.height);
  return canvas;
}

function panel(preview, part, input = part) {
  const overlaid = input !== part && input.box?.[2] === part.box[2] && input.box[3] === part.box[3];
  const layers = () => html('div', { class: 'layers', style: { '--aspect': part.box[2] / part.box[3] } },
    overlaid && crop(preview, input.box), crop(preview, part.box));
  return html('figure', {}, html('button', {
    'aria-label': `Enlarge ${part.caption ?? preview.title}`, 'data-key': `panel ${preview.title} ${part.box}`, onclick: () => fill($('enlarged'), layers()).showModal(),
  }, layers()), html('figcaption', {}, part.caption));
}

const widthOf = ({ box, row, parts = [] }) => box ? box[2] : parts.map(widthOf).reduce((a, b) => row ? a + b : Math.max(a, b), 0);

// Parts grow in proportion to their widths, which keeps one scale along a row.
function arrange(preview, part, input) {
  const { parts = [] } = part, strip = part.row && parts.every(p => p.box), width = widthOf(part);
  const node = part.box ? panel(preview, part, input) : html('div', {},
    part.caption && html('h4', {}, part.caption),
    html('div', { class: strip ? 'strip' : 'flow' }, parts.map(p => arrange(preview, p, strip ? parts[0] : undefined))));
  node.style.setProperty('--width', width);
  node.classList.add('part');
  return node;
}

const keyOf = ({ keys = [], parts = [] }) => [...keys, ...parts.flatMap(keyOf)];

function drawPreview(preview) {
  const keys = new Map(keyOf(preview.layout).map(([text, colour]) => [text, colour]));
  return html('div', { class: 'card preview' }, preview.title !== 'preview' && html('h3', {}, preview.title), arrange(preview, preview.layout),
    html('div', { class: 'key' }, [...keys].map(([text, colour]) => html('span', {}, dot(colour), text))));
}

bind('opacity', () => {});
$('enlarged').onclick = () => $('enlarged').close();

// A report has its overview inside it. Without one, the page polls stipple view.

let overview = JSON.parse($('data').textContent);
const hidden = new Set(); // the ids of the runs that are switched off
const shownRuns = () => overview.runs.filter(run => !hidden.has(run.id));

function drawAll() {
  drawRuns();
  drawSummary();
  drawCurves();
  drawValidation();
  drawSettings();
}

// fetchText gives the server's answer, or null.
async function fetchText(url) {
  try {
    const response = await fetch(url);
    return response.ok ? await response.text() : null;
  } catch {
    return null;
  }
}

async function poll(previous) {
  const text = document.hidden && previous ? previous : await fetchText('runs');
  setTimeout(poll, 2000, text ?? previous);
  $('offline').hidden = text != null;
  if (text != null && text !== previous) {
    overview = JSON.parse(text);
    drawAll();
  }
}

$('theme').onclick = () => {
  const root = document.documentElement.style;
  const dark = root.colorScheme ? root.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.colorScheme = dark ? 'light' : 'dark';
};

if (overview) drawAll();
else poll();
setInterval(() => overview?.runs.some(run => run.state === 'running') && drawSummary(), 60000); // for those that fall silent

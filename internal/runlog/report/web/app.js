// A report has its overview inside it. Without one, the page polls stipple view.

let overview = JSON.parse($('data').textContent), stale = false;
const live = !overview;
const shownRuns = () => overview.runs.filter(run => !state.hide.split(',').includes(run.id));

function drawAll() {
  stale = dragging; // redrawing would end the drag
  if (stale || !overview) return;
  drawRuns();
  drawSummary();
  drawCurves();
  drawValidation();
  drawSettings();
  drawViewer();
}

// ask gives the server's answer, or else {error}.
async function ask(url, parameters = {}) {
  try {
    const response = await fetch(`${url}?${new URLSearchParams(parameters)}`);
    return response.ok ? await response.json() : { error: `stipple view answered ${response.status}: ${await response.text()}` };
  } catch {
    return { error: 'stipple view is not answering.' };
  }
}

// The server leaves out the curves that the page has.
async function poll(previous) {
  const known = new Map(overview?.runs.map(run => [run.version, run.curves]));
  const answer = document.hidden && overview ? null : await ask('runs', { have: [...known.keys()] });
  let seen = previous;
  if (answer) $('offline').hidden = !answer.error;
  if (answer && !answer.error) {
    seen = JSON.stringify(answer, (key, value) => key === 'curves' ? null : value);
    for (const run of answer.runs) run.curves ??= known.get(run.version) ?? [];
    if (seen !== previous) overview = answer;
  }
  setTimeout(poll, 2000, seen);
  if (seen !== previous) drawAll();
  else if (answer && !answer.error && $('validation').dataset.failed) drawValidation();
}

$('theme').onclick = () => {
  const dark = state.theme ? state.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  choose({ theme: dark ? 'light' : 'dark' });
};

for (const link of document.querySelectorAll('nav a')) {
  link.onclick = event => { // the address holds the state, and not a section
    event.preventDefault();
    const section = $(link.hash.slice(1));
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  };
}

onpopstate = onpageshow = () => {
  clearTimeout(pendingWrite);
  pendingWrite = null;
  state = readAddress();
  showState();
  drawAll();
};

showState();
if (live) poll();
else drawAll();
setInterval(() => overview?.runs.some(run => run.state === 'running') && drawSummary(), 60000); // for those that fall silent

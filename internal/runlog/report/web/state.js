// All that the user has chosen is in the address, so a reload, Back and a shared link show the same.

const defaults = {
  theme: '', hide: '', sort: '', filter: '', smoothing: '0', log: '', axis: 'step', zoom: '', more: '', differing: 'on',
  run: '', set: '', step: '', opacity: '1',
  open: '', pool: '', weights: '', sample: '', by: '', row: '', column: '', versus: '', // the viewer
};
const readAddress = () => ({ ...defaults, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });
let state = readAddress(), pendingWrite = null;

const address = () => `#${new URLSearchParams(Object.entries(state).filter(([key, value]) => key in defaults && value !== defaults[key]))}`;

function writeAddress() {
  clearTimeout(pendingWrite);
  pendingWrite = null;
  history.replaceState(null, '', address());
}

// choose changes the state. Back undoes a step, and not each move of a slider, of which browsers also limit the rate.
function choose(changes, { step = false } = {}) {
  if (step && pendingWrite) writeAddress();
  for (const [key, value] of Object.entries(changes)) state[key] = `${value ?? defaults[key]}`;
  if (step) history.pushState(null, '', address());
  else pendingWrite ??= setTimeout(writeAddress, 100);
  showState();
}

// bind ties a control to the key that is its id.
const bound = [];

function bind(key, redraw) {
  const control = $(key), box = control.type === 'checkbox';
  bound.push(() => {
    if (box) control.checked = !!state[key];
    else if (control.value !== state[key]) control.value = state[key];
  });
  control.oninput = () => {
    choose({ [key]: box ? control.checked ? 'on' : '' : control.value });
    redraw();
  };
}

function showState() {
  for (const show of bound) show();
  document.documentElement.style.colorScheme = ['light', 'dark'].includes(state.theme) ? state.theme : '';
  document.body.style.setProperty('--opacity', +state.opacity);
  $('more').open = !!state.more;
}

// The review page. The server holds all edits; this holds only the view.
// File names and messages are set as text, never as HTML.

const MIN_DRAG_PIXELS = 5;
const MAX_ZOOM = 16;
const POLL_INTERVAL_MS = 500;

const getElement = (id) => document.getElementById(id);
const stage = getElement('stage');
const viewport = getElement('viewport');

const state = {
  status: null,
  sources: [],
  // The requested view, and the one on screen with its faces file entry.
  view: { source: 0, frame: 0 },
  shown: null,
  // One page of the list, and the selected track: source, id, frame, row.
  page: 0,
  tracks: { items: [], total: 0, pageLength: 1 },
  selected: null,
  zoom: 1,
  isOriginal: false,
  isPlaying: false,
  error: '',
};

// Requests

async function request(path, body) {
  const options = body && {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error('The review has ended. Run `mmfacedet review` again to continue.');
  });
  const isJson = response.headers.get('Content-Type') === 'application/json';
  if (response.ok) return isJson ? response.json() : response.blob();
  throw new Error(isJson ? (await response.json()).error : response.statusText);
}

const getFramePath = ({ source, frame }) => `sources/${source}/frames/${frame}`;

function reportError(error) {
  state.error = error.message;
  renderAlert();
}

// Actions run in order, so that fast key presses apply to consecutive faces.
let lastAction = Promise.resolve();
let pendingActionCount = 0;

function queueAction(action) {
  pendingActionCount += 1;
  document.body.ariaBusy = 'true';
  lastAction = lastAction.then(action).catch(reportError).finally(() => {
    pendingActionCount -= 1;
    document.body.ariaBusy = String(pendingActionCount > 0);
  });
  return lastAction;
}

async function sendEdit(path, body) {
  const result = await request(path, body);
  state.error = '';
  return result;
}

async function refreshPage() {
  await Promise.all([loadStatus(), loadTracks(), loadFrame()]);
}

// Status and sources

async function loadStatus() {
  const previous = state.status;
  const status = await request('status');
  state.status = status;
  if (previous?.detection.finishedCount !== status.detection.finishedCount) {
    state.sources = await request('sources');
    renderSources();
  }
  renderStatus();
}

async function pollStatus() {
  const { status } = state;
  await loadStatus();
  const isChanged = status?.revision !== state.status.revision
    || status.detection.finishedCount !== state.status.detection.finishedCount;
  if (!isChanged) return;
  await loadTracks();
  if (!state.shown || !state.status.detection.isRunning) await loadFrame();
}

function renderStatus() {
  const { detection, export: exported, isExportCurrent, facesPath } = state.status;
  const job = [detection, exported].find((item) => item?.isRunning);
  let text = `Saved in ${facesPath}`;
  if (job) {
    const verb = job === detection ? 'Detecting' : 'Exporting';
    text = `${verb}: ${Math.floor(100 * job.fraction)}%`;
    getElement('progress').value = job.fraction;
  } else if (exported && isExportCurrent) {
    const isSingle = exported.fileCount === 1 && exported.successCount === 1;
    text = isSingle ? `Exported to ${state.sources[0].output}`
      : `Exported ${exported.successCount} of ${exported.fileCount} files`;
  } else if (exported) {
    text = `${exported.isCancelled ? 'Export cancelled' : 'The export is out of date'} · ${text}`;
  }
  getElement('status').textContent = getElement('status').title = text;
  getElement('progress').hidden = !job;
  getElement('cancel').hidden = !exported?.isRunning;
  getElement('export').disabled = Boolean(job);
  getElement('undo').disabled = !state.status.canUndo;
  getElement('redo').disabled = !state.status.canRedo;
  renderAlert();
}

function renderAlert() {
  const job = state.status?.export ?? state.status?.detection;
  const lines = [
    state.error,
    ...(job?.errors ?? []).map((error) => `Skipped ${error}`),
    ...(job?.notes ?? []),
  ].filter(Boolean);
  getElement('alert').textContent = lines.join('\n');
  getElement('alert').hidden = !lines.length;
}

function renderSources() {
  const select = getElement('source');
  if (!select.length) {
    for (const { name } of state.sources) select.add(new Option(name));
  }
  select.selectedIndex = state.view.source;
  getElement('previous-source').disabled = state.view.source === 0;
  getElement('next-source').disabled = state.view.source === select.length - 1;
}

// The list of tracks

const isSameTrack = (a, b) => Boolean(b) && a.source === b.source
  && ((a.id ?? null) === null ? a.frame === b.frame && a.row === b.row : a.id === b.id);

function formatTime(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, '0')}`;
}

// Each thumbnail may decode a file, so only visible ones load, one at a time.
let lastThumbnail = Promise.resolve();
const thumbnailObserver = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    target.dataset.visible = isIntersecting || '';
    lastThumbnail = lastThumbnail.then(async () => {
      if (!target.isConnected || !target.dataset.visible || target.src) return;
      await setImage(target, await request(target.dataset.path));
    }).catch(() => { target.alt = 'No preview'; });
  }
});

async function setImage(image, blob) {
  image.src = URL.createObjectURL(blob);
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
}

async function loadTracks() {
  state.tracks = await request(`tracks/${state.page}`);
  const { items, total, pageLength, uncheckedCount } = state.tracks;
  if (!items.length && state.page) {
    state.page -= 1;
    return loadTracks();
  }
  const list = getElement('tracks');
  const oldItems = new Map([...list.children].map((item) => [item.dataset.path, item]));
  const newItems = items.map((track) => {
    const path = `${getFramePath(track)}/faces/${track.row}/thumbnail`;
    const item = oldItems.get(path) ?? createTrackItem(path);
    oldItems.delete(path);
    return renderTrack(item, track);
  });
  for (const item of oldItems.values()) thumbnailObserver.unobserve(item.querySelector('img'));
  if (oldItems.size || newItems.some((item, index) => item !== list.children[index])) {
    list.replaceChildren(...newItems);
  }
  getElement('summary').textContent = uncheckedCount
    ? `${uncheckedCount} of ${total} to check` : `${total}, none to check`;
  const offset = state.page * pageLength;
  getElement('pages').hidden = total <= pageLength;
  getElement('page-label').textContent = `${offset + 1}–${offset + items.length} of ${total}`;
  getElement('previous-page').disabled = !state.page;
  getElement('next-page').disabled = offset + items.length >= total;
}

function createTrackItem(path) {
  const item = getElement('track').content.firstElementChild.cloneNode(true);
  const image = item.querySelector('img');
  item.dataset.path = image.dataset.path = path;
  thumbnailObserver.observe(image);
  return item;
}

function renderTrack(item, track) {
  const source = state.sources[track.source];
  const details = [
    track.added ? '' : `Score ${track.score.toFixed(2)}`,
    source.duration ? track.times.map(formatTime).join('–') : '',
  ].filter(Boolean).join(' · ');
  const name = state.sources.length > 1 ? source.name.split(/[\\/]/).pop() : '';
  let title = track.doubtful ? 'Doubtful face' : 'Face';
  if (track.suggested) title = 'Possible miss';
  if (track.added) title = 'Added face';
  item.querySelector('b').textContent = title;
  item.querySelector('small').textContent = [details, name].filter(Boolean).join('\n');
  item.classList.toggle('unchecked', track.doubtful && !track.checked);
  item.classList.toggle('selected', isSameTrack(track, state.selected));
  const toggle = item.querySelector('.toggle');
  toggle.textContent = track.kept_count < track.box_count ? 'Partly' : 'Visible';
  if (!track.kept_count) toggle.textContent = 'Hidden';
  toggle.classList.toggle('kept', track.kept_count > 0);
  toggle.onclick = () => queueAction(async () => {
    await markFace(track, !track.kept_count);
    await selectTrack(track);
  });
  item.querySelector('.open').onclick = () => queueAction(() => selectTrack(track));
  return item;
}

async function selectTrack(track) {
  Object.assign(state, { selected: track, isPlaying: false });
  state.view = { source: track.source, frame: track.frame };
  await refreshPage();
  document.querySelector('li.selected')?.scrollIntoView({ block: 'nearest' });
  document.querySelector('.box.selected')?.scrollIntoView({ block: 'center', inline: 'center' });
}

async function moveSelection(step) {
  const { items, total, pageLength } = state.tracks;
  const index = items.findIndex((track) => isSameTrack(track, state.selected));
  const position = state.page * pageLength + (index < 0 ? 0 : index + step);
  if (position < 0 || position >= total) return refreshPage();
  await showListPage(Math.floor(position / pageLength));
  return selectTrack(state.tracks.items[position % pageLength]);
}

async function showListPage(page) {
  if (page === state.page) return;
  state.page = page;
  await loadTracks();
  getElement('tracks').scrollTop = 0;
}

function markFace(face, keep, isWholeTrack = true) {
  return sendEdit(`${getFramePath(face)}/faces/${face.row}`, { keep, isWholeTrack });
}

async function markSelected(keep) {
  if (state.selected) await markFace(state.selected, keep);
  await moveSelection(1);
}

// The image

async function loadFrame() {
  const { view } = state;
  const source = state.sources[view.source];
  renderSources();
  if (!source.frameCount) return showPlaceholder(source.error ?? 'Detecting faces…');
  const path = getFramePath(view);
  const side = Math.max(viewport.clientWidth, viewport.clientHeight) * state.zoom;
  const maxSide = Math.max(Math.ceil(side * devicePixelRatio), 64);
  const [entry, blob] = await Promise.all([
    request(path),
    request(`${path}/${state.isOriginal ? 'original' : 'redacted'}/${maxSide}`),
  ]).catch((error) => {
    showPlaceholder(error.message);
    throw error;
  });
  await setImage(getElement('image'), blob);
  state.shown = { ...view, entry };
  return renderFrame();
}

function showPlaceholder(text) {
  Object.assign(state, { shown: null, isPlaying: false });
  getElement('placeholder').textContent = text;
  getElement('placeholder').hidden = false;
  stage.hidden = getElement('timeline').hidden = true;
}

function renderFrame() {
  const { source, frame, entry } = state.shown;
  const { frameCount, duration } = state.sources[source];
  getElement('placeholder').hidden = true;
  stage.hidden = false;
  getElement('timeline').hidden = frameCount === 1;
  getElement('duration-label').hidden = getElement('play').hidden = !duration;
  getElement('frame').max = frameCount - 1;
  getElement('frame').value = state.view.frame;
  getElement('position').textContent = duration
    ? `${formatTime(entry.time ?? 0)} / ${formatTime(duration)} · frame ${frame}`
    : `Page ${frame + 1} of ${frameCount}`;
  let hint = 'Click a face to keep or hide it. Drag to add a missed one.';
  if (duration) hint = 'Click a face to keep or hide its track; with Shift, this frame only. Drag to add one.';
  if (duration && getAddedTrackId() !== null) {
    hint = 'To follow the added face, go to another frame and Shift-drag around it there.';
  }
  getElement('hint').textContent = hint;
  resizeStage();
  const getArea = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
  // Small boxes come last, so that they can be clicked inside large ones.
  const faces = entry.faces.map((face, row) => ({ ...face, source, frame, row }))
    .sort((a, b) => getArea(b) - getArea(a));
  getElement('boxes').replaceChildren(...faces.map((face) => {
    const element = document.createElement('div');
    element.className = 'box';
    element.classList.toggle('kept', Boolean(face.keep));
    element.classList.toggle('suggested', Boolean(face.suggested));
    element.classList.toggle('selected', isSameTrack(face, state.selected));
    element.title = face.keep ? 'Visible. Click to hide.' : 'Hidden. Click to keep visible.';
    element.face = face;
    positionBox(element, face.box);
    return element;
  }));
}

function resizeStage() {
  if (!state.shown) return;
  const { width, height } = state.shown.entry;
  const padding = 2 * parseFloat(getComputedStyle(viewport).padding) + 1;
  const scale = state.zoom * Math.min(
    (viewport.offsetWidth - padding) / width,
    (viewport.offsetHeight - padding) / height,
  );
  stage.style.width = `${width * scale}px`;
  stage.style.height = `${height * scale}px`;
}

function positionBox(element, [x1, y1, x2, y2]) {
  const { width, height } = state.shown.entry;
  Object.assign(element.style, {
    left: `${100 * x1 / width}%`,
    top: `${100 * y1 / height}%`,
    width: `${100 * (x2 - x1) / width}%`,
    height: `${100 * (y2 - y1) / height}%`,
  });
}

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

// Requests for frames are merged, so that scrubbing builds no backlog.
let isFrameQueued = false;

function showFrame(source, frame) {
  const index = clamp(source, 0, state.sources.length - 1);
  const lastFrame = Math.max(state.sources[index].frameCount - 1, 0);
  state.view = { source: index, frame: clamp(frame, 0, lastFrame) };
  if (isFrameQueued) return lastAction;
  isFrameQueued = true;
  return queueAction(() => {
    isFrameQueued = false;
    return loadFrame();
  });
}

function showSource(source) {
  Object.assign(state, { isPlaying: false, selected: null });
  showFrame(source, 0);
  queueAction(loadTracks);
}

function seekFrame(frame) {
  state.isPlaying = false;
  showFrame(state.view.source, frame);
}

async function togglePlayback() {
  const { source } = state.view;
  const { frameCount, duration } = state.sources[source];
  state.isPlaying = !state.isPlaying && duration > 0;
  const startFrame = state.view.frame % (frameCount - 1);
  const startTime = performance.now();
  const playback = togglePlayback.latest = {};
  getElement('play').textContent = 'Pause';
  while (state.isPlaying && togglePlayback.latest === playback) {
    const seconds = (performance.now() - startTime) / 1000;
    const frame = startFrame + Math.floor(seconds * (frameCount - 1) / duration);
    if (frame >= frameCount - 1) state.isPlaying = false;
    if (frame !== state.view.frame) await showFrame(source, frame);
    await new Promise(requestAnimationFrame);
  }
  if (!state.isPlaying) getElement('play').textContent = 'Play';
}

function scaleZoom(factor) {
  const zoom = clamp(state.zoom * factor, 1, MAX_ZOOM);
  const ratio = zoom / state.zoom;
  const { scrollLeft, scrollTop, clientWidth, clientHeight } = viewport;
  state.zoom = zoom;
  resizeStage();
  viewport.scrollTo(
    (scrollLeft + clientWidth / 2) * ratio - clientWidth / 2,
    (scrollTop + clientHeight / 2) * ratio - clientHeight / 2,
  );
  document.querySelector('.box.selected')?.scrollIntoView({ block: 'center', inline: 'center' });
  showFrame(state.view.source, state.view.frame);
}

// Clicking and dragging

function getAddedTrackId() {
  const { selected, shown } = state;
  return selected?.added && selected.source === shown.source ? selected.id : null;
}

function convertToImagePoint(event, { width, height }) {
  const bounds = stage.getBoundingClientRect();
  return [
    width * clamp((event.clientX - bounds.left) / bounds.width, 0, 1),
    height * clamp((event.clientY - bounds.top) / bounds.height, 0, 1),
  ];
}

async function addFace({ source, frame }, box, trackId) {
  const duration = getElement('duration').valueAsNumber;
  if (!(duration >= 0)) throw new Error('Enter how many seconds a new face lasts.');
  const path = getFramePath({ source, frame });
  const { id } = await sendEdit(`${path}/faces`, { box, duration, id: trackId });
  const row = (await request(path)).faces.findIndex((face) => face.id === id);
  state.selected = { source, frame, row, id, added: true };
}

stage.onpointerdown = (start) => {
  if (start.button || !state.shown) return;
  state.isPlaying = false;
  const { shown } = state;
  const { face } = start.target;
  const selection = getElement('selection');
  let box = null;
  stage.setPointerCapture(start.pointerId);
  stage.onpointermove = (event) => {
    const distance = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
    if (!box && distance < MIN_DRAG_PIXELS) return;
    const [[x1, y1], [x2, y2]] = [start, event].map((e) => convertToImagePoint(e, shown.entry));
    box = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
    positionBox(selection, box);
    selection.hidden = false;
  };
  stage.onpointerup = stage.onpointercancel = (event) => {
    stage.onpointermove = stage.onpointerup = stage.onpointercancel = null;
    selection.hidden = true;
    if (event.type === 'pointercancel' || !(box || face)) return;
    const trackId = event.shiftKey && state.sources[shown.source].duration
      ? getAddedTrackId() : null;
    queueAction(async () => {
      if (box) {
        await addFace(shown, box, trackId);
      } else {
        await markFace(face, !face.keep, !event.shiftKey);
        state.selected = face;
      }
      await refreshPage();
    });
  };
};

// Buttons and keys

async function replayEdit(action) {
  const view = await sendEdit(action, {});
  if ('source' in view) Object.assign(state, { view, selected: null, isPlaying: false });
  await refreshPage();
}

async function controlExport(path) {
  await sendEdit(path, {});
  await loadStatus();
}

function togglePressed(id) {
  const button = getElement(id);
  button.ariaPressed = String(button.ariaPressed !== 'true');
  return button.ariaPressed === 'true';
}

const buttonHandlers = {
  'previous-source': () => showSource(state.view.source - 1),
  'next-source': () => showSource(state.view.source + 1),
  'previous-page': () => queueAction(() => showListPage(Math.max(state.page - 1, 0))),
  'next-page': () => queueAction(() => showListPage(state.page + 1)),
  undo: () => queueAction(() => replayEdit('undo')),
  redo: () => queueAction(() => replayEdit('redo')),
  export: () => queueAction(() => controlExport('export')),
  cancel: () => queueAction(() => controlExport('export/cancel')),
  play: togglePlayback,
  original: () => {
    state.isOriginal = togglePressed('original');
    showFrame(state.view.source, state.view.frame);
  },
  outlines: () => getElement('boxes').classList.toggle('concealed', !togglePressed('outlines')),
  'zoom-in': () => scaleZoom(2),
  'zoom-out': () => scaleZoom(0.5),
  help: () => getElement('keys').showModal(),
  'close-help': () => getElement('keys').close(),
};

const keyHandlers = {
  arrowdown: () => queueAction(() => moveSelection(1)),
  arrowup: () => queueAction(() => moveSelection(-1)),
  arrowright: (event) => seekFrame(state.view.frame + (event.shiftKey ? 10 : 1)),
  arrowleft: (event) => seekFrame(state.view.frame - (event.shiftKey ? 10 : 1)),
  h: () => queueAction(() => markSelected(false)),
  k: () => queueAction(() => markSelected(true)),
  c: () => queueAction(() => markSelected(null)),
  n: buttonHandlers['next-source'],
  p: buttonHandlers['previous-source'],
  o: buttonHandlers.original,
  b: buttonHandlers.outlines,
  e: buttonHandlers.export,
  ' ': buttonHandlers.play,
  '+': buttonHandlers['zoom-in'],
  '=': buttonHandlers['zoom-in'],
  '-': buttonHandlers['zoom-out'],
  '?': buttonHandlers.help,
  'ctrl+z': (event) => buttonHandlers[event.shiftKey ? 'redo' : 'undo'](),
  'ctrl+y': buttonHandlers.redo,
};

for (const [id, handler] of Object.entries(buttonHandlers)) getElement(id).onclick = handler;
getElement('frame').oninput = ({ target }) => seekFrame(target.valueAsNumber);
getElement('source').onchange = ({ target }) => {
  showSource(target.selectedIndex);
  target.blur();
};
new ResizeObserver(resizeStage).observe(viewport);

document.onkeydown = (event) => {
  const isTyping = event.target.matches('select, input[type=number]');
  if (isTyping || event.altKey || getElement('keys').open || !state.status) return;
  const key = event.key.toLowerCase();
  const handler = keyHandlers[event.ctrlKey || event.metaKey ? `ctrl+${key}` : key];
  if (!handler) return;
  event.preventDefault();
  // A key that is held down must not decide on faces that nobody has seen.
  const isBacklogged = pendingActionCount > 1;
  if (!event.repeat || !('hkce '.includes(key) || isBacklogged)) handler(event);
};

async function pollForever() {
  for (;;) {
    await queueAction(pollStatus);
    await new Promise((resolve) => { setTimeout(resolve, POLL_INTERVAL_MS); });
  }
}

pollForever();

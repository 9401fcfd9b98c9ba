// Ties the buttons and keys to the server, and shows the state that it answers with.

import { Camera } from "./camera.js";
import { confirm, element, offer, part, showingProgress, tell } from "./messages.js";
import { act } from "./server.js";
import { Tools } from "./tools.js";
import { Viewer } from "./viewer.js";

/** @type {Record<string, string>} */
const HINTS = {
  look: "Drag to look round and scroll to zoom. To remove something, mark it with the brush, then fill.",
  brush: "Paint over what should go, shadow and all, then fill. Hold Space to look round.",
  lasso: "Draw round what should go, then fill. Hold Space to look round.",
  erase: "Paint over marks to take them off. Hold Space to look round.",
  mend: "Click on a broken line to bring its two sides back together.",
};

const complain = (/** @type {Error} */ error) => tell([error.message], true);
addEventListener("error", (event) => complain(event.error));

const stage = part("stage");
const files = element("files", HTMLSelectElement);
const size = element("size", HTMLInputElement);
const buttons = [...document.querySelectorAll("button")];
const camera = new Camera(stage);
const viewer = new Viewer(element("picture", HTMLCanvasElement), camera, complain);
const tools = new Tools(stage, element("ink", HTMLCanvasElement), camera, moved, send);

/** @type {import("./server.js").State} */
let state = { files: [], index: 0, picture: null };
let queue = Promise.resolve();
let waiting = 0;
let answers = 0;

/** Requests go one at a time, in order, each for the picture that was showing. @param {object} request */
function send(request) {
  const picture = state.index;
  stage.ariaBusy = String(++waiting > 0);
  queue = queue.then(() => exchange({ ...request, picture })).catch(complain);
  return queue.then(() => void (stage.ariaBusy = String(--waiting > 0)));
}

/** @param {object} request @returns {Promise<void>} */
async function exchange(request) {
  tell([]);
  const answer = await showingProgress(act(request));
  await show(answer.state);
  tell(answer.error ? [answer.error] : (answer.notes ?? []), Boolean(answer.error));
  if (answer.command) offer(answer.command);
  if (!answer.question) return;
  const agreed = await (answer.question === "replace"
    ? confirm(`${answer.path} already exists. Replace it?`, "Replace")
    : confirm(`Your work on ${state.files[state.index]} is not saved.`, "Discard it"));
  if (agreed) await exchange({ ...request, confirmed: true });
}

/** @param {import("./server.js").State} next */
async function show(next) {
  const { picture, index } = next;
  const isAnother = index !== state.index || String(picture?.crop) !== String(state.picture?.crop);
  state = next;
  if (!files.length) files.append(...state.files.map((name) => new Option(name)));
  files.selectedIndex = index;
  document.title = `${picture?.unsaved ? "• " : ""}${state.files[index]} – pano`;
  document.body.classList.toggle("is-flat", Boolean(picture?.flat));
  const facts = [state.files.length > 1 && `${index + 1} of ${state.files.length}`, picture?.size.join("×")];
  facts.push(picture?.last && `seed ${picture.seed}`, picture?.unsaved && "not saved");
  part("facts").textContent = facts.filter(Boolean).join("  ·  ");
  part("save").classList.toggle("primary", Boolean(picture?.unsaved && !picture.marked));
  /** @type {Record<string, unknown>} */
  const able = {
    previous: index > 0,
    next: index < state.files.length - 1,
    undo: picture?.undo,
    redo: picture?.redo,
    fill: picture?.marked,
    clear: picture?.marked,
    another: picture?.last,
    earlier: picture?.last && picture.seed,
  };
  for (const button of buttons.filter((one) => !one.closest("dialog"))) {
    button.disabled = !(button.id in able ? able[button.id] : picture);
  }
  if (picture && isAnother) camera.frame(picture);
  if (picture?.flat && tools.tool === "mend") choose("look");
  viewer.versions = {
    picture: `${picture?.version ?? ""}`,
    original: `${picture?.canvas ?? ""}`,
    mask: picture?.marked ? `${++answers}` : "",
  };
  showPlace();
  await viewer.refresh();
}

function showPlace() {
  const angles = `yaw ${camera.yaw.toFixed(1)}°, pitch ${camera.pitch.toFixed(1)}°, ${camera.fov.toFixed(0)}° across`;
  part("place").textContent = state.picture && !state.picture.flat ? angles : "";
}

function moved() {
  showPlace();
  viewer.moved();
  tools.draw();
}

/** @param {number} pitch */
function look(pitch) {
  camera.aim(camera.yaw, pitch, 100);
  moved();
}

/** @param {string} tool */
function choose(tool) {
  tools.tool = tool;
  for (const button of buttons) if (button.dataset.tool) button.ariaPressed = String(button.dataset.tool === tool);
  part("hint").textContent = HINTS[tool];
  tools.draw();
}

/** @param {boolean} on */
function compare(on) {
  if (viewer.isComparing === on) return;
  viewer.isComparing = on;
  part("badge").hidden = !on;
  viewer.refresh();
}

/** @type {Record<string, () => unknown>} */
const clicks = {
  previous: () => send({ action: "open", index: state.index - 1 }),
  next: () => send({ action: "open", index: state.index + 1 }),
  rig() {
    look(-90);
    send({ action: "select", what: "rig" });
  },
  people: () => send({ action: "select", what: "person" }),
  another: () => send({ action: "reseed", step: 1 }),
  earlier: () => send({ action: "reseed", step: -1 }),
  down: () => look(-90),
  ahead: () => look(0),
};
for (const action of ["undo", "redo", "save", "repeat", "clear", "fill", "outpaint"]) {
  clicks[action] = () => send({ action });
}
for (const button of buttons) {
  const tool = button.dataset.tool;
  button.onclick = tool ? () => choose(tool) : (clicks[button.id] ?? null);
}
files.onchange = () => send({ action: "open", index: files.selectedIndex });
size.oninput = () => {
  tools.radius = size.valueAsNumber;
  tools.draw();
};
part("compare").onpointerdown = () => compare(true);
part("compare").onpointerup = part("compare").onpointerleave = () => compare(false);

/** As in a button's `data-key`. Only Shift makes a capital, not Caps Lock. @param {KeyboardEvent} event */
function keyName({ key, ctrlKey, metaKey, shiftKey }) {
  const letter = shiftKey ? key.toUpperCase() : key.toLowerCase();
  return (ctrlKey || metaKey ? "Ctrl+" : "") + (key.length > 1 ? key : letter);
}

/** Whether the key was ours. @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  const name = keyName(event);
  const button = buttons.find((one) => one.dataset.key?.split(" ").includes(name) && one.checkVisibility());
  const isOnControl = target instanceof HTMLElement && target.matches("input, select");
  if (button) {
    if (button.dataset.tool) stage.focus();
    // A stroke on its way may be what enables the button.
    if (!event.repeat) (button.disabled ? queue : Promise.resolve()).then(() => button.click());
  } else if (name.startsWith("Ctrl+") || (isOnControl && key.length > 1)) return false;
  else if (name === "c") compare(true);
  else if (key === " " && (stage.matches(":hover") || target === stage)) {
    tools.isLooking = true;
    stage.focus();
    tools.draw();
  } else if (key === "[" || key === "]") {
    size.valueAsNumber += (key === "[" ? -1 : 1) * Math.ceil(size.valueAsNumber / 6);
    size.dispatchEvent(new Event("input"));
  } else return tools.key(event);
  return true;
}

function letGo() {
  compare(false);
  tools.isLooking = false;
  tools.draw();
}

addEventListener("keydown", (event) => {
  if (!document.querySelector("dialog[open]") && press(event)) event.preventDefault();
});
addEventListener("keyup", (event) => ["c", " "].includes(event.key.toLowerCase()) && letGo());
addEventListener("blur", letGo);
addEventListener("beforeunload", (event) => state.picture?.unsaved && event.preventDefault());
new ResizeObserver(() => {
  camera.aim();
  moved();
}).observe(stage);

choose("look");
send({ action: "start" });

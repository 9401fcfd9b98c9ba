// Telling and asking. Names come from users' files, so they are only ever set as text.

import { progress } from "./server.js";

const PATIENCE = 200; // milliseconds of work before progress is shown, and between looks at it
const READING_TIME = 6000;

/** @template {HTMLElement} T @param {string} id @param {new () => T} kind */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new TypeError(`the page lacks #${id}`);
  return found;
}

/** @param {string} id */
export const part = (id) => element(id, HTMLElement);

let timer = 0;

/** An error stays until the next action. @param {string[]} lines */
export function tell(lines, isError = false) {
  const message = part("message");
  message.textContent = lines.map((line) => (isError ? line : line.charAt(0).toUpperCase() + line.slice(1))).join("\n");
  message.hidden = !lines.length;
  message.classList.toggle("is-error", isError);
  clearTimeout(timer);
  if (!isError) timer = setTimeout(() => (message.hidden = true), READING_TIME);
}

/** @param {string} question @param {string} agreement @returns {Promise<boolean>} */
export function confirm(question, agreement) {
  const dialog = element("question", HTMLDialogElement);
  part("asked").textContent = question;
  part("agree").textContent = agreement;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** @param {string} command */
export function offer(command) {
  part("command").textContent = command;
  part("copy").onclick = () => navigator.clipboard.writeText(command).then(() => tell(["copied"]), () => tell(["the browser refused to copy it"], true));
  element("script", HTMLDialogElement).showModal();
}

/** @template T @param {Promise<T>} work */
export async function showingProgress(work) {
  const bar = element("share", HTMLProgressElement);
  const watch = setInterval(async () => {
    part("working").hidden = false;
    const { stage, share } = await progress().catch(() => ({ stage: "", share: 0 }));
    part("task").textContent = stage || "Working";
    if (share > 0.1) bar.value = share;
    else bar.removeAttribute("value");
  }, PATIENCE);
  return work.finally(() => {
    clearInterval(watch);
    part("working").hidden = true;
  });
}

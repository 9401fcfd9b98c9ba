// Talking to `pano edit`.

/**
 * @typedef {object} Picture
 * @property {boolean} flat
 * @property {[number, number]} size
 * @property {[number, number, number, number]} crop left, top, across and down, as shares of the whole sphere
 * @property {number} canvas changes when another picture takes this one's place
 * @property {number} version changes with its pixels
 * @property {boolean} marked
 * @property {string} last the step that another seed would repeat, if any
 * @property {number} seed
 * @property {boolean} undo
 * @property {boolean} redo
 * @property {boolean} unsaved
 */
/** @typedef {{files: string[], index: number, picture: Picture | null}} State */
/** @typedef {{state: State, notes?: string[], error?: string, question?: string, path?: string, command?: string}} Answer */

/** @param {string} address @param {RequestInit} [options] */
async function ask(address, options) {
  const response = await fetch(address, options).catch(() => null);
  if (!response) throw new Error("pano edit has stopped: start it again in the terminal");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {object} request @returns {Promise<Answer>} */
export async function act(request) {
  return (await ask("act", { method: "POST", body: JSON.stringify(request) })).json();
}

/** @returns {Promise<{stage: string, share: number}>} */
export async function progress() {
  return (await ask("progress")).json();
}

/** @param {string} layer @param {Record<string, number>} view */
export async function image(layer, view) {
  const query = new URLSearchParams(Object.entries(view).map(([name, value]) => [name, String(value)]));
  return createImageBitmap(await (await ask(`view/${layer}?${query}`)).blob());
}

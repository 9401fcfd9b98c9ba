// Shows the sphere. A small copy of the whole follows the camera at once; when it rests, the server draws that very
// view from the file's own pixels, and it is laid on top.

import { axes } from "./camera.js";
import { image } from "./server.js";

const WHOLE_WIDTHS = { picture: 3072, original: 3072, mask: 2048 };
const REST = 120; // milliseconds

const CORNERS = `#version 300 es
out vec2 at;
void main() { at = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4. - 1.; gl_Position = vec4(at, 0, 1); }`;
const PIXELS = `#version 300 es
precision highp float;
in vec2 at;
out vec4 colour;
uniform mat3 camera, sharpCamera;
uniform vec4 crop;
uniform bool hasSharp, isMask;
uniform sampler2D whole, sharp;
const float PI = 3.14159265;
void main() {
  vec3 ray = camera * vec3(at, 1), seen = inverse(sharpCamera) * ray;
  vec2 turn = vec2(atan(ray.x, ray.z) / (2. * PI), -atan(ray.y, length(ray.xz)) / PI) + .5 - crop.xy;
  vec2 place = vec2(fract(turn.x), turn.y) / crop.zw, sharpPlace = seen.xy / seen.z * vec2(.5, -.5) + .5;
  bool isSharp = hasSharp && seen.z > 0. && sharpPlace == clamp(sharpPlace, 0., 1.);
  vec3 rgb = isSharp ? textureLod(sharp, sharpPlace, 0.).rgb : textureLod(whole, place, 0.).rgb;
  float inside = float(place == clamp(place, 0., 1.));
  colour = inside * (isMask ? vec4(1, .25, .45, 1) * .5 * rgb.r : vec4(rgb, 1));
}`;

/** @typedef {keyof typeof WHOLE_WIDTHS} Name */
/** @typedef {import("./camera.js").View} View */
/** @typedef {{whole: WebGLTexture | null, sharp: WebGLTexture | null, wholeOf: string, sharpOf: string, view: View | null}} Layer */

export class Viewer {
  /** What each layer should show. Any new value has it fetched again, and an empty one hides it. */
  versions = { picture: "", original: "", mask: "" };
  isComparing = false;
  #timer = 0;
  #frame = 0;
  #fetching = Promise.resolve();

  /** @param {HTMLCanvasElement} canvas @param {import("./camera.js").Camera} camera @param {(error: Error) => void} complain */
  constructor(canvas, camera, complain) {
    const gl = canvas.getContext("webgl2", { antialias: false });
    if (!gl) throw new Error("this browser has WebGL 2 turned off, and the editor needs it");
    this.gl = gl;
    this.canvas = canvas;
    this.camera = camera;
    this.complain = complain;
    this.program = gl.createProgram();
    for (const [kind, source] of /** @type {const} */ ([[gl.VERTEX_SHADER, CORNERS], [gl.FRAGMENT_SHADER, PIXELS]])) {
      const shader = /** @type {WebGLShader} */ (gl.createShader(kind));
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    /** @returns {Layer} */
    const layer = () => ({ whole: gl.createTexture(), sharp: gl.createTexture(), wholeOf: "", sharpOf: "", view: null });
    this.layers = { picture: layer(), original: layer(), mask: layer() };
  }

  /** The camera has moved. */
  moved() {
    this.canvas.dataset.sharp = "false";
    this.#draw();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.refresh(), REST);
  }

  /** Fetches whatever is out of date. Resolves when the present view is right, which is before the rest is. */
  refresh() {
    this.canvas.dataset.sharp = "false";
    const sharpened = this.#fetching.then(() => this.#update(this.#sharpen)).catch(this.complain);
    this.#fetching = sharpened.then(() => this.#update(this.#widen)).catch(this.complain);
    return sharpened;
  }

  /** @returns {Name[]} */
  get #shown() {
    /** @type {Name[]} */
    const names = this.isComparing ? ["original"] : ["picture", "mask"];
    return names.filter((name) => this.versions[name]);
  }

  /** @param {(name: Name, layer: Layer, version: string) => Promise<void>} fetch */
  async #update(fetch) {
    await Promise.all(this.#shown.map((name) => fetch.call(this, name, this.layers[name], this.versions[name])));
    this.#draw();
  }

  /** @param {Name} name @param {Layer} layer */
  #isSharp(name, layer) {
    return layer.sharpOf === this.versions[name] && JSON.stringify(layer.view) === JSON.stringify(this.camera.view);
  }

  /** @param {Name} name @param {Layer} layer @param {string} version */
  async #sharpen(name, layer, version) {
    if (this.#isSharp(name, layer)) return;
    const view = this.camera.view;
    this.#load(layer.sharp, await image(name, view));
    Object.assign(layer, { sharpOf: version, view });
  }

  /** @param {Name} name @param {Layer} layer @param {string} version */
  async #widen(name, layer, version) {
    if (layer.wholeOf === version) return;
    this.#load(layer.whole, await image(name, { width: WHOLE_WIDTHS[name] }));
    layer.wholeOf = version;
  }

  /** @param {WebGLTexture | null} texture @param {ImageBitmap} bitmap */
  #load(texture, bitmap) {
    const gl = this.gl;
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, bitmap);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    for (const side of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, side, gl.CLAMP_TO_EDGE);
    bitmap.close();
  }

  #draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      const { gl, canvas } = this;
      const view = this.camera.view;
      const uniform = (/** @type {string} */ name) => gl.getUniformLocation(this.program, name);
      if (canvas.width !== view.width || canvas.height !== view.height) [canvas.width, canvas.height] = [view.width, view.height];
      gl.viewport(0, 0, view.width, view.height);
      gl.clear(gl.COLOR_BUFFER_BIT);
      gl.uniformMatrix3fv(uniform("camera"), false, axes(view).flat());
      gl.uniform4fv(uniform("crop"), this.camera.picture?.crop ?? [0, 0, 1, 1]);
      for (const wanted of this.#shown) {
        // The picture stands in until the original has come.
        const name = wanted === "original" && this.layers.original.sharpOf !== this.versions.original ? "picture" : wanted;
        const layer = this.layers[name];
        for (const [unit, part] of /** @type {const} */ ([[0, "whole"], [1, "sharp"]])) {
          gl.activeTexture(gl.TEXTURE0 + unit);
          gl.bindTexture(gl.TEXTURE_2D, layer[part]);
          gl.uniform1i(uniform(part), unit);
        }
        gl.uniform1i(uniform("isMask"), Number(name === "mask"));
        gl.uniform1i(uniform("hasSharp"), Number(Boolean(layer.view)));
        gl.uniformMatrix3fv(uniform("sharpCamera"), false, axes(layer.view ?? view).flat());
        gl.drawArrays(gl.TRIANGLES, 0, 3);
      }
      canvas.dataset.sharp = String(this.#shown.every((name) => this.#isSharp(name, this.layers[name])));
    });
  }
}

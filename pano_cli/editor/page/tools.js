// The pointer and the keyboard on the stage: looking round, and strokes on their way to the server.

import { clamp } from "./camera.js";

const ARROWS = new Map([["ArrowLeft", [1, 0]], ["ArrowRight", [-1, 0]], ["ArrowUp", [0, 1]], ["ArrowDown", [0, -1]]]);
const STRIDE = 40; // pixels for an arrow; a quarter of that with Shift
const MEND_RADII = /** @type {const} */ ([2, 15]); // degrees

/** @typedef {{tool: string, radius: number, points: number[][]}} Stroke */

export class Tools {
  tool = "look";
  radius = 28;
  /** Space is held, so any tool looks round. */
  isLooking = false;
  /** Drawn here until the server's mask shows them. @type {Set<Stroke>} */
  #strokes = new Set();
  /** @type {Stroke | "dragging" | null} */
  #gesture = null;
  /** @type {number[] | null} */
  #pointer = null;

  /**
   * @param {HTMLElement} stage @param {HTMLCanvasElement} ink @param {import("./camera.js").Camera} camera
   * @param {() => void} moved @param {(request: object) => Promise<void>} send
   */
  constructor(stage, ink, camera, moved, send) {
    this.stage = stage;
    this.ink = ink;
    this.camera = camera;
    this.moved = moved;
    this.send = send;
    stage.onpointerdown = (event) => this.#press(event);
    stage.onpointermove = (event) => this.#move(event);
    stage.onpointerup = stage.onpointercancel = () => this.#release();
    stage.onpointerleave = () => this.#point(null);
    stage.oncontextmenu = (event) => event.preventDefault();
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  /** Returns whether the key was one of the stage's. @param {KeyboardEvent} event */
  key(event) {
    const arrow = ARROWS.get(event.key);
    const centre = [this.stage.clientWidth / 2, this.stage.clientHeight / 2];
    const stride = event.shiftKey ? STRIDE / 4 : STRIDE;
    if (this.#gesture) return false;
    if (arrow) this.camera.drag(arrow[0] * stride, arrow[1] * stride);
    else if (["+", "=", "-"].includes(event.key)) this.camera.zoom(event.key === "-" ? 0.8 : 1.25);
    else if (event.key === "Enter" && event.target === this.stage && !["look", "lasso"].includes(this.tool)) {
      this.#finish({ tool: this.tool, radius: this.radius, points: [centre] });
    } else return false;
    this.stage.focus();
    this.moved();
    this.#point(centre);
    return true;
  }

  /** @param {MouseEvent} event */
  #place(event) {
    const { left, top } = this.stage.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    if (this.#gesture) return; // a stroke belongs to one view
    const [x, y] = this.#place(event);
    this.camera.zoom(Math.exp(-clamp(event.deltaY * (event.ctrlKey ? 5 : 1), -150, 150) / 600), x, y);
    this.moved();
  }

  /** @param {PointerEvent} event */
  #press(event) {
    this.stage.setPointerCapture(event.pointerId);
    const looks = this.tool === "look" || this.isLooking || event.button !== 0;
    this.#gesture = looks ? "dragging" : { tool: this.tool, radius: this.radius, points: [this.#place(event)] };
    if (this.#gesture !== "dragging") this.#strokes.add(this.#gesture);
    this.#point(this.#place(event));
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const [x, y] = this.#place(event);
    if (this.#gesture === "dragging" && this.#pointer) {
      this.camera.drag(x - this.#pointer[0], y - this.#pointer[1]);
      this.moved();
    } else if (this.#gesture && this.#gesture !== "dragging") this.#gesture.points.push([x, y]);
    this.#point([x, y]);
  }

  #release() {
    if (this.#gesture && this.#gesture !== "dragging") this.#finish(this.#gesture);
    this.#gesture = null;
  }

  /** @param {Stroke} stroke */
  async #finish(stroke) {
    const view = this.camera.view;
    const scale = view.width / this.stage.clientWidth;
    const [x, y] = stroke.points[0];
    const circle = [...this.camera.directionAt(x, y), this.#mendRadius];
    const points = stroke.points.map((point) => point.map((part) => part * scale - 0.5));
    const radius = stroke.tool === "lasso" ? null : stroke.radius * scale;
    const erase = stroke.tool === "erase";
    await this.send(stroke.tool === "mend" ? { action: "mend", circle } : { action: "paint", view, points, radius, erase });
    this.#strokes.delete(stroke);
    this.draw();
  }

  get #mendRadius() {
    return clamp(this.radius * this.camera.degreesPerPixel, ...MEND_RADII);
  }

  /** @param {number[] | null} place */
  #point(place) {
    this.#pointer = place;
    this.draw();
  }

  draw() {
    this.stage.classList.toggle("is-looking", this.tool === "look" || this.isLooking);
    [this.ink.width, this.ink.height] = [this.stage.clientWidth, this.stage.clientHeight];
    const pen = /** @type {CanvasRenderingContext2D} */ (this.ink.getContext("2d"));
    pen.lineCap = pen.lineJoin = "round";
    for (const { tool, radius, points } of this.#strokes) {
      if (tool === "mend") continue;
      pen.strokeStyle = pen.fillStyle = tool === "erase" ? "#fff" : "#ff4073";
      pen.lineWidth = tool === "lasso" ? 2 : 2 * radius;
      pen.beginPath();
      for (const [x, y] of [points[0], ...points]) pen.lineTo(x, y);
      if (tool === "lasso") pen.fill();
      pen.stroke();
    }
    if (!this.#pointer || this.isLooking || ["look", "lasso"].includes(this.tool)) return;
    const radius = this.tool === "mend" ? this.#mendRadius / this.camera.degreesPerPixel : this.radius;
    for (const [colour, width] of /** @type {const} */ ([["#000", 4], ["#fff", 2]])) {
      [pen.strokeStyle, pen.lineWidth] = [colour, width];
      pen.beginPath();
      pen.arc(this.#pointer[0], this.#pointer[1], radius, 0, 2 * Math.PI);
      pen.stroke();
    }
  }
}

// Where the user is looking. Angles are degrees, as on the command line, and places are CSS pixels of the stage.

const RADIAN = 180 / Math.PI;
const WIDEST = 130;
const MOST_ENLARGED = 8; // screen pixels for one of the file's
const LARGEST_VIEW = 4096;

/** @typedef {{yaw: number, pitch: number, fov: number, width: number, height: number}} View */

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** A view's right, up and forward, the first two as long as half its frame. @param {View} view */
export function axes({ yaw, pitch, fov, width, height }) {
  const [cy, sy, cp, sp] = [yaw, pitch].flatMap((angle) => [Math.cos(angle / RADIAN), Math.sin(angle / RADIAN)]);
  const across = Math.tan(fov / 2 / RADIAN);
  const down = (across * height) / width;
  return [
    [cy * across, 0, -sy * across],
    [-sp * sy * down, cp * down, -sp * cy * down],
    [cp * sy, sp, cp * cy],
  ];
}

export class Camera {
  yaw = 0;
  pitch = 0;
  fov = 100;
  /** @type {import("./server.js").Picture | null} */
  picture = null;

  /** @param {HTMLElement} stage */
  constructor(stage) {
    this.stage = stage;
  }

  /** At the screen's own resolution. @returns {View} */
  get view() {
    const { clientWidth: width, clientHeight: height } = this.stage;
    const scale = Math.min(devicePixelRatio, LARGEST_VIEW / Math.max(width, height));
    const { yaw, pitch, fov } = this;
    return { yaw, pitch, fov, width: Math.round(width * scale) || 1, height: Math.round(height * scale) || 1 };
  }

  get degreesPerPixel() {
    return (2 * Math.tan(this.fov / 2 / RADIAN) * RADIAN) / this.stage.clientWidth;
  }

  /** The yaw and pitch under a place. @param {number} x @param {number} y */
  directionAt(x, y) {
    const [right, up, forward] = axes(this.view);
    const [u, v] = [(2 * x) / this.stage.clientWidth - 1, 1 - (2 * y) / this.stage.clientHeight];
    const [east, high, north] = forward.map((part, axis) => part + u * right[axis] + v * up[axis]);
    return [Math.atan2(east, north) * RADIAN, Math.atan2(high, Math.hypot(east, north)) * RADIAN];
  }

  /** @param {import("./server.js").Picture} picture */
  frame(picture) {
    const [left, top, across, down] = picture.crop;
    this.picture = picture;
    this.aim((left + across / 2) * 360 - 180, 90 - (top + down / 2) * 180, 100);
  }

  /** A flat photo is a crop of a sphere too small to curve, so turning pans it. */
  aim(yaw = this.yaw, pitch = this.pitch, fov = this.fov) {
    if (!this.picture) return;
    const { flat, size, crop } = this.picture;
    const { clientWidth: width, clientHeight: height } = this.stage;
    const [across, down] = [crop[2] * 360, crop[3] * 180];
    const widest = flat ? 1.05 * Math.max(across, (down * width) / height) : WIDEST;
    this.fov = clamp(fov, Math.min(((across / size[0]) * width) / MOST_ENLARGED, widest), widest);
    this.yaw = flat ? clamp(yaw, -across / 2, across / 2) : yaw - 360 * Math.round(yaw / 360);
    this.pitch = flat ? clamp(pitch, -down / 2, down / 2) : clamp(pitch, -90, 90);
  }

  /** Drags the picture by so many pixels. @param {number} x @param {number} y */
  drag(x, y) {
    const rate = Math.min(this.degreesPerPixel, (1.2 * this.fov) / this.stage.clientWidth);
    this.aim(this.yaw - x * rate, this.pitch + y * rate);
  }

  /** Keeps what is at that place roughly there. @param {number} factor @param {number} x @param {number} y */
  zoom(factor, x = this.stage.clientWidth / 2, y = this.stage.clientHeight / 2) {
    const before = this.fov;
    this.aim(this.yaw, this.pitch, this.fov / factor);
    const share = 1 - before / this.fov;
    this.drag((x - this.stage.clientWidth / 2) * share, (y - this.stage.clientHeight / 2) * share);
  }
}

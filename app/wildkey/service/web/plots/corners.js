// The frame's four handles, moved by pointer or by arrow keys.

import { el } from "../shared/dom.js";
import { ARROWS, onPhoto, pin } from "./geometry.js";

const NAMES = ["Top left", "Top right", "Bottom right", "Bottom left"];
const HINT = "Drag the corners onto your frame, or move them with the arrow keys.";
const PAUSE = 700; // milliseconds without a key before the frame counts as placed

export class CornerHandles {
  #handles = NAMES.map((name, corner) => this.#handle(name, corner));
  #corners;
  #size;
  #timer;
  #unplaced = false;

  element = el("div", { class: "corners" }, this.#handles);

  #wholePhoto = el("button", { onclick: () => this.onPlace(null) }, "Use the whole photo");
  /** Goes below the picture. */
  tools = el("div", { class: "toolbar" }, el("p", { class: "quiet" }, HINT), this.#wholePhoto);

  /** Both listeners get the corners: `onMove` at every step, `onPlace` once they rest, or null for the whole photo. */
  constructor({ onMove, onPlace }) {
    Object.assign(this, { onMove, onPlace });
  }

  get isMoving() {
    return this.#unplaced;
  }

  show({ corners, width, height }, hasFrame) {
    this.forgetMove();
    this.#wholePhoto.hidden = !hasFrame;
    this.#corners = [...corners];
    this.#size = { width, height };
    this.#draw();
  }

  forgetMove() {
    clearTimeout(this.#timer);
    this.#unplaced = false;
  }

  #draw() {
    this.#corners.forEach((point, corner) => pin(this.#handles[corner], point, this.#size));
  }

  #move(corner, point) {
    clearTimeout(this.#timer);
    this.#unplaced = true;
    this.#corners[corner] = onPhoto(point, this.#size);
    this.#draw();
    this.onMove(this.#corners);
  }

  #place() {
    if (!this.#unplaced) return;
    this.forgetMove();
    this.onPlace([...this.#corners]);
  }

  #handle(name, corner) {
    let grab; // where the pointer and the corner were when the drag began
    return el("button", {
      "aria-label": `${name} corner of the frame. The arrow keys move it.`,
      onpointerdown: (event) => {
        grab = { x: event.clientX, y: event.clientY, from: this.#corners[corner] };
        event.target.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (!event.target.hasPointerCapture(event.pointerId)) return;
        const scale = this.#size.width / this.element.clientWidth;
        const [x, y] = grab.from;
        this.#move(corner, [x + (event.clientX - grab.x) * scale, y + (event.clientY - grab.y) * scale]);
      },
      onlostpointercapture: () => this.#place(),
      onkeydown: (event) => {
        const direction = ARROWS[event.key];
        if (!direction) return;
        event.preventDefault();
        const step = event.shiftKey ? 0.05 : 0.01;
        const [[x, y], { width, height }] = [this.#corners[corner], this.#size];
        this.#move(corner, [x + direction[0] * step * width, y + direction[1] * step * height]);
        this.#timer = setTimeout(() => this.#place(), PAUSE);
      },
    });
  }
}

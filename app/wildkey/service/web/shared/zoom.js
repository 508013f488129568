// A window onto a picture that can be enlarged. It scrolls, so touch and the arrow keys move it as usual.

import { el } from "./dom.js";

const LARGEST = 16;
const WHEEL_PER_DOUBLING = 150; // pixels

export class Zoom {
  #scale = 1;
  #content;
  #onEnlarged;
  #in = el("button", { "aria-label": "Zoom in", onclick: () => this.#zoom(2) }, "+");
  #out = el("button", { "aria-label": "Zoom out", onclick: () => this.#zoom(0.5) }, "−");
  #window = el("div", {
    class: "zoom-window",
    role: "group",
    "aria-label": "The photo",
    ondblclick: (event) => event.target.matches("button") || this.#zoom(this.#scale > 1 ? 0 : 3, event),
    onwheel: (event) => {
      if (!event.ctrlKey) return; // a trackpad's pinch arrives like this
      event.preventDefault();
      this.#zoom(2 ** (-event.deltaY / WHEEL_PER_DOUBLING), event);
    },
    onpointermove: ({ pointerType, buttons, target, movementX, movementY }) => {
      if (pointerType === "mouse" && buttons && !target.matches("button"))
        this.#window.scrollBy(-movementX, -movementY);
    },
  });

  element = el("div", { class: "stage" }, this.#window, el("div", { class: "zoom-buttons" }, this.#in, this.#out));

  /** `onEnlarged` is called when the picture stops fitting the window, so that a sharper one can be fetched. */
  constructor(content, { onEnlarged = () => {}, hasKeys = true } = {}) {
    this.#window.append((this.#content = content));
    this.#onEnlarged = onEnlarged;
    if (hasKeys) [this.#in.ariaKeyShortcuts, this.#out.ariaKeyShortcuts] = ["+", "-"];
  }

  setShape({ width, height }) {
    this.element.style.setProperty("--aspect", width / height);
  }

  fit() {
    this.#zoom(0);
  }

  /** The point under the pointer, or else the middle, stays where it is. */
  #zoom(factor, pointer) {
    const [view, before] = [this.#window.getBoundingClientRect(), this.#content.getBoundingClientRect()];
    const [x, y] = pointer ? [pointer.x, pointer.y] : [view.x + view.width / 2, view.y + view.height / 2];
    const scale = Math.min(Math.max(this.#scale * factor, 1), LARGEST);
    if (this.#scale === 1 && scale > 1) this.#onEnlarged();
    this.#scale = scale;
    this.element.style.setProperty("--zoom", scale);
    this.element.classList.toggle("enlarged", scale > 1);
    this.#window.tabIndex = scale > 1 ? 0 : -1;
    const after = this.#content.getBoundingClientRect();
    const grown = after.width / before.width;
    this.#window.scrollBy(after.x + (x - before.x) * grown - x, after.y + (y - before.y) * grown - y);
  }
}

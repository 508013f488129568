// One point of a photo, enlarged, with its surroundings. It shows nothing of the model's.

import { el, fill, svg } from "../../shared/dom.js";
import { button } from "../controls.js";

const SIDE = 720; // pixels of the canvas
const SPANS = [0.04, 0.08, 0.16, 0.32]; // the share of the photo's short side that is in view
const FIRST_SPAN = 2;
const SIGHTS = "M50 36V46M50 54V64M36 50H46M54 50H64"; // they leave the point itself in view

let span = FIRST_SPAN; // it holds from one plot to the next

export class CloseUp {
  #size;
  #bitmap = null;
  #canvas = el("canvas", { width: SIDE, height: SIDE, role: "img", "aria-label": "The point, close up" });
  #message = el("p");

  /** `image` holds the photo, now or later. `onChange` is called once it does, and after zooming. */
  constructor(image, size, onChange, signal) {
    this.#size = size;
    const take = async () => {
      this.#bitmap = await createImageBitmap(image);
      onChange();
    };
    if (image.complete && image.naturalWidth) take();
    else image.addEventListener("load", take);
    signal.addEventListener("abort", () => {
      this.#bitmap?.close(); // it can hold 50 MB
      this.#bitmap = null;
    });
    const zoom = (sign, label, key, by) => {
      const onclick = () => {
        span = Math.min(Math.max(span + by, 0), SPANS.length - 1);
        onChange();
      };
      return button(sign, onclick, { "aria-label": label, "aria-keyshortcuts": key });
    };
    const sights = (kind) =>
      svg("g", { class: kind }, svg("path", { d: SIGHTS }), svg("circle", { cx: 50, cy: 50, r: 1.6 }));
    this.element = el(
      "div",
      { class: "close-up" },
      this.#canvas,
      svg("svg", { viewBox: "0 0 100 100", "aria-hidden": "true" }, sights("halo"), sights("line")),
      this.#message,
      el("div", { class: "zoom-buttons" }, zoom("+", "Look closer", "+", -1), zoom("−", "Look wider", "-", 1)),
    );
  }

  get hasPhoto() {
    return this.#bitmap !== null;
  }

  /** How much is in view, in the photo's pixels. */
  get side() {
    return SPANS[span] * Math.min(this.#size.width, this.#size.height);
  }

  /** `message` stands in for a missing `point`. */
  show(point, message) {
    const context = this.#canvas.getContext("2d");
    context.reset();
    fill(this.#message, this.hasPhoto ? !point && message : "Loading the photo…");
    if (!point || !this.hasPhoto) return;
    context.translate(SIDE / 2, SIDE / 2);
    context.scale(SIDE / this.side, SIDE / this.side);
    context.drawImage(this.#bitmap, -point.x - 0.5, -point.y - 0.5, this.#size.width, this.#size.height);
  }
}

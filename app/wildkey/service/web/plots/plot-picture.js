// A plot's photo with its frame, in a window that zooms. Maps go under the frame, and controls over it.

import { el, svg } from "../shared/dom.js";
import { Zoom } from "../shared/zoom.js";
import { cornersOfBox, outline } from "./geometry.js";

export class PlotPicture {
  photo = el("img", { alt: "", draggable: "false" });
  /** The photo's `width` and `height`, and the frame's `corners`. */
  surface = null;

  #outside = svg("path", { class: "outside" });
  #frame = svg("path", { class: "frame" });
  #overlay = svg("svg", { "aria-hidden": "true" }, this.#outside, this.#frame);
  #layers = el("div", { class: "picture" }, this.photo, this.#overlay);
  #zoom;

  /** The options are `Zoom`'s. */
  constructor(options) {
    this.#zoom = new Zoom(this.#layers, options);
    this.element = this.#zoom.element;
  }

  addMap(layer) {
    this.#overlay.before(layer);
  }

  addControls(...layers) {
    this.#layers.append(...layers);
  }

  /** Without `corners`, the frame is the whole photo. */
  show({ width, height, corners }) {
    this.surface = { width, height };
    this.#zoom.setShape(this.surface);
    this.#overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.setFrame(corners ?? cornersOfBox([0, 0, width, height]));
  }

  setFrame(corners) {
    const { width, height } = this.surface;
    this.surface.corners = corners;
    this.#frame.setAttribute("d", outline(corners));
    this.#outside.setAttribute("d", `M0 0H${width}V${height}H0Z${outline(corners)}`);
  }
}

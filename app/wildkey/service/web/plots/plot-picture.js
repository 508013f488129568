// The plot's photo under the species map, the chosen species' boxes and the frame.

import { el, fill, svg } from "../shared/dom.js";
import { mapShapes, outline } from "./map-shapes.js";

let masks = 0;

export class PlotPicture {
  photo = el("img", { alt: "", draggable: "false" });

  #map = svg("g", { class: "map" });
  #sightings = svg("g", { class: "sightings" });
  #outside = svg("path", { class: "outside" });
  #frame = svg("path", { class: "frame" });
  #overlay = svg("svg", { "aria-hidden": "true" }, this.#map, this.#sightings, this.#outside, this.#frame);
  #maskId = `unseen-${masks++}`;
  #size;
  #shapes;

  element = el("div", { class: "picture" }, this.photo, this.#overlay);

  /** A plot that has no answer gives only `width`, `height` and `corners`. */
  setAnswer(answer) {
    const { width, height } = answer;
    this.#size = { width, height };
    this.#shapes = answer.map ? mapShapes(answer) : [];
    this.#overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.setFrame(answer.corners);
  }

  setFrame(corners) {
    const { width, height } = this.#size;
    this.#frame.setAttribute("d", outline(corners));
    this.#outside.setAttribute("d", `M0 0H${width}V${height}H0Z${outline(corners)}`);
  }

  /** `colours` go by the candidates' positions. A candidate without one isn't painted. */
  paint(colours) {
    const painted = [...this.#shapes].filter(([position]) => colours[position]);
    fill(
      this.#map,
      painted.map(([position, { area, border }]) => [
        svg("path", { class: "area", d: area, fill: colours[position] }),
        svg("path", { class: "border", d: border, stroke: colours[position] }),
      ]),
    );
  }

  /** Dims all but the boxes. */
  lightUp(boxes, colour) {
    const rectangles = (attributes) =>
      boxes.map(([x, y, right, bottom]) => svg("rect", { x, y, width: right - x, height: bottom - y, ...attributes }));
    fill(
      this.#sightings,
      boxes.length > 0 && [
        svg("mask", { id: this.#maskId }, svg("rect", { ...this.#size, fill: "white" }), rectangles({ fill: "black" })),
        svg("rect", { class: "shade", ...this.#size, mask: `url(#${this.#maskId})` }),
        rectangles({ class: "box", stroke: colour }),
      ],
    );
  }
}

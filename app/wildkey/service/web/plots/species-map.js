// The layer of a plot's picture that shows where each species scores best, or where one was seen.

import { fill, svg } from "../shared/dom.js";
import { cornersOfBox, homography, outline, transform } from "./geometry.js";

let masks = 0;

export class SpeciesMap {
  #areas = svg("g");
  #sightings = svg("g");
  #maskId = `unseen-${masks++}`;
  #size;
  #shapes = [];

  element = svg("svg", { "aria-hidden": "true" }, this.#areas, this.#sightings);

  setAnswer(answer) {
    const { width, height } = answer;
    this.#size = { width, height };
    this.#shapes = shapesOf(answer);
    this.element.setAttribute("viewBox", `0 0 ${width} ${height}`);
  }

  /** `colours` go by the candidates' positions. A candidate without one isn't painted. */
  paint(colours) {
    const painted = [...this.#shapes].filter(([position]) => colours[position]);
    fill(
      this.#areas,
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

/** For each candidate on the map, by position: SVG paths of its `area` and of that area's `border`. */
function shapesOf({ map: { columns, rows, cells }, corners }) {
  const toPhoto = homography(corners);
  const at = ([column, row]) => transform(toPhoto, column / columns, row / rows);
  const owner = (column, row) => (column >= 0 && column < columns ? cells[row * columns + column] : undefined);
  const shapes = new Map();
  cells.forEach((position, cell) => {
    if (position < 0) return;
    if (!shapes.has(position)) shapes.set(position, { area: "", border: "" });
    const shape = shapes.get(position);
    const [x, y] = [cell % columns, Math.floor(cell / columns)];
    const points = cornersOfBox([x, y, x + 1, y + 1]).map(at);
    shape.area += outline(points);
    [owner(x, y - 1), owner(x + 1, y), owner(x, y + 1), owner(x - 1, y)].forEach((neighbour, side) => {
      if (neighbour !== position) shape.border += outline([points[side], points[(side + 1) % 4]]);
    });
  });
  return shapes;
}

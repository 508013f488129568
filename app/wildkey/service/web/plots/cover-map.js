// The layer of a plot's picture that paints each spot in the colour of the label that covers it.

import { el } from "../shared/dom.js";
import { homography, inverse, transform } from "./geometry.js";

const LONG_SIDE = 1024; // pixels

export class CoverMap {
  element = el("canvas", { class: "cover-map", "aria-hidden": "true" });

  #painted = el("canvas");
  #latest = null;
  #scale = 1; // the canvas's pixels for one of the photo's
  #gap = null;

  /** `colours` go by the labels' positions in the answer. A label without one isn't painted. */
  async paint(answer, colours) {
    const cells = await (this.#latest = answer && cellsOf(answer.map));
    if (cells !== (await this.#latest)) return;
    if (answer) this.#warp(answer, cells, colours.map(pixelOf));
    else this.#painted.width = 1;
    this.#draw();
  }

  /** Leaves a disc unpainted from now on, or with null none. */
  setGap(gap) {
    this.#gap = gap;
    this.#draw();
  }

  /** The cells lie over the frame as if it were a rectangle, so each pixel looks up the cell that it falls in. */
  #warp({ width, height, corners, map: { columns, rows } }, cells, palette) {
    const scale = (this.#scale = LONG_SIDE / Math.max(width, height));
    const image = new ImageData(Math.ceil(width * scale), Math.ceil(height * scale));
    const [pixels, toFrame] = [new Uint32Array(image.data.buffer), inverse(homography(corners))];
    for (let y = 0; y < image.height; y += 1) {
      for (let x = 0; x < image.width; x += 1) {
        const [u, v] = transform(toFrame, (x + 0.5) / scale, (y + 0.5) / scale);
        if (!(u >= 0 && u < 1 && v >= 0 && v < 1)) continue;
        pixels[y * image.width + x] = palette[cells[4 * (Math.floor(v * rows) * columns + Math.floor(u * columns))]];
      }
    }
    Object.assign(this.#painted, { width: image.width, height: image.height })
      .getContext("2d")
      .putImageData(image, 0, 0);
  }

  #draw() {
    const { width, height } = this.#painted;
    const context = Object.assign(this.element, { width, height }).getContext("2d");
    context.drawImage(this.#painted, 0, 0);
    if (!this.#gap) return;
    const { x, y, radius } = this.#gap;
    context.globalCompositeOperation = "destination-out";
    context.arc(x * this.#scale, y * this.#scale, radius * this.#scale, 0, 2 * Math.PI);
    context.fill();
  }
}

/** RGBA bytes of what `draw` puts on a canvas. */
function bytesOf(width, height, draw) {
  const context = el("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  draw(context);
  return context.getImageData(0, 0, width, height).data;
}

/** The map's grey levels, as RGBA bytes. */
async function cellsOf({ png, columns, rows }) {
  const image = el("img", { src: png });
  await image.decode();
  return bytesOf(columns, rows, (context) => context.drawImage(image, 0, 0));
}

/** A CSS colour as one number that holds its RGBA bytes. */
function pixelOf(colour) {
  const draw = (context) => Object.assign(context, { fillStyle: colour || "transparent" }).fillRect(0, 0, 1, 1);
  return new Uint32Array(bytesOf(1, 1, draw).buffer)[0];
}

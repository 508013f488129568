// Places on a plot's photo. Points are [x, y] in the upright photo's pixels, and corners go clockwise from the top left.

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const cornersOfBox = ([left, top, right, bottom]) => [
  [left, top],
  [right, top],
  [right, bottom],
  [left, bottom],
];

/** The nearest whole pixel that is on the photo. */
export const onPhoto = ([x, y], { width, height }) => [
  Math.min(Math.max(Math.round(x), 0), width),
  Math.min(Math.max(Math.round(y), 0), height),
];

/** An SVG path. */
export const outline = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}Z`;

/** Puts an element of a picture on a point, or over a box of left, top, right and bottom. */
export function pin(element, [left, top, right, bottom], { width, height }) {
  const share = (pixels, of) => (Number.isFinite(pixels) ? `${(100 * pixels) / of}%` : "");
  Object.assign(element.style, {
    left: share(left, width),
    top: share(top, height),
    width: share(right - left, width),
    height: share(bottom - top, height),
  });
  return element;
}

/** The projective map from the unit square onto four corners, as a 3 x 3 matrix, row by row. */
export function homography([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [skewX, skewY] = [x0 - x1 + x2 - x3, y0 - y1 + y2 - y3];
  const determinant = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2);
  const g = (skewX * (y3 - y2) - (x3 - x2) * skewY) / determinant;
  const h = ((x1 - x2) * skewY - skewX * (y1 - y2)) / determinant;
  return [x1 - x0 + g * x1, x3 - x0 + h * x3, x0, y1 - y0 + g * y1, y3 - y0 + h * y3, y0, g, h, 1];
}

/** The adjugate, which serves as the inverse since a projective map's scale doesn't matter. */
// prettier-ignore
export const inverse = ([a, b, c, d, e, f, g, h, i]) => [
  e * i - f * h, c * h - b * i, b * f - c * e,
  f * g - d * i, a * i - c * g, c * d - a * f,
  d * h - e * g, b * g - a * h, a * e - b * d,
];

export function transform(matrix, x, y) {
  const w = matrix[6] * x + matrix[7] * y + matrix[8];
  return [(matrix[0] * x + matrix[1] * y + matrix[2]) / w, (matrix[3] * x + matrix[4] * y + matrix[5]) / w];
}

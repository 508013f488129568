// Laying an answer's grid of cells over the quadrilateral that it covers.

/** The projective map from the unit square onto four corners, clockwise from the top left. */
export function homography([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [skewX, skewY] = [x0 - x1 + x2 - x3, y0 - y1 + y2 - y3];
  const determinant = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2);
  const g = (skewX * (y3 - y2) - (x3 - x2) * skewY) / determinant;
  const h = ((x1 - x2) * skewY - skewX * (y1 - y2)) / determinant;
  return (u, v) => {
    const w = g * u + h * v + 1;
    return [
      ((x1 - x0 + g * x1) * u + (x3 - x0 + h * x3) * v + x0) / w,
      ((y1 - y0 + g * y1) * u + (y3 - y0 + h * y3) * v + y0) / w,
    ];
  };
}

export const outline = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}Z`;

/** For each candidate on the map, by position: SVG paths of its `area` and of that area's `border`. */
export function mapShapes({ map: { columns, rows, cells }, corners }) {
  const project = homography(corners);
  const at = ([column, row]) => project(column / columns, row / rows);
  const owner = (column, row) => (column >= 0 && column < columns ? cells[row * columns + column] : undefined);
  const shapes = new Map();
  cells.forEach((position, cell) => {
    if (position < 0) return;
    if (!shapes.has(position)) shapes.set(position, { area: "", border: "" });
    const shape = shapes.get(position);
    const [x, y] = [cell % columns, Math.floor(cell / columns)];
    const points = [
      [x, y],
      [x + 1, y],
      [x + 1, y + 1],
      [x, y + 1],
    ].map(at);
    shape.area += outline(points);
    [owner(x, y - 1), owner(x + 1, y), owner(x, y + 1), owner(x - 1, y)].forEach((neighbour, side) => {
      if (neighbour !== position) shape.border += outline([points[side], points[(side + 1) % 4]]);
    });
  });
  return shapes;
}

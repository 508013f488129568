// The colours of species and labels on a map.

import { el } from "../shared/dom.js";

// No greens, which would vanish against vegetation.
const VIVID = "#ffb000 #e4458f #3fa7ff #ff6333 #a678ff #2fe0dc #fff05a #ffa8d2 #4a5cf0 #c9925e".split(" ");
// Ground steps back, so that the plants stand out.
const MUTED = "#2a2622 #d9d2c3 #8a5a2b #5d7288 #7d4a56".split(" ");

const beyond = (position, saturation) =>
  `hsl(${170 + ((position * 97) % 250)} ${saturation}% ${55 + (position % 3) * 12}%)`;

export const plantColour = (position) => VIVID[position] ?? beyond(position, 85);

/** Each label's colour, by its name. A label that is added at the end changes no other's. */
export function labelColours(labels) {
  let [plants, grounds] = [0, 0];
  const groundColour = (position) => MUTED[position] ?? beyond(position, 20);
  return new Map(
    labels.map(({ name, kind }) => [name, kind === "ground" ? groundColour(grounds++) : plantColour(plants++)]),
  );
}

/** Without a colour it is empty. */
export const swatch = (colour) => el("span", { class: "swatch", style: colour ? { background: colour } : {} });

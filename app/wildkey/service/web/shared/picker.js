// Dropping, choosing or taking files.

import { el, fill } from "./dom.js";

export const PHOTO_TYPES = "image/*,.heic,.heif,.tif,.tiff";

/** A button that opens the file chooser. `attributes` are the file input's. */
export function fileButton(label, attributes, onFiles) {
  const input = el("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // so that the same file can be chosen again
    if (files.length) onFiles(files);
  });
  return el(
    "span",
    { class: attributes.capture && "camera" },
    el("button", { onclick: () => input.click() }, label),
    input,
  );
}

export const cameraButton = (onFiles) =>
  fileButton("Take a photo", { accept: "image/*", capture: "environment" }, onFiles);

/** Files may land anywhere on the zone's page. */
export function dropZone(zone, prompt, buttons, onFiles) {
  zone.classList.add("drop-zone");
  fill(zone, el("p", {}, prompt), el("div", { class: "buttons" }, buttons));
  const page = zone.closest("[data-page]");
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (page.hidden || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("ready", type === "dragover");
      if (type === "drop") droppedFiles(event.dataTransfer).then((files) => files.length && onFiles(files));
    });
  }
}

const droppedPaths = new WeakMap();

/** A file's path, from the folder that was dropped or chosen. */
export const pathOf = (file) => droppedPaths.get(file) || file.webkitRelativePath || file.name;

/** With those in folders. A browser gives a drop's entries only while its event lasts, so they are all taken first. */
async function droppedFiles({ items }) {
  const dropped = [...items].filter(({ kind }) => kind === "file");
  const found = dropped.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
  });
  return (await Promise.all(found)).flat();
}

async function filesIn(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) {
    // An empty file stands in for one that can't be read, so that it is reported with the other bad ones.
    const file = await new Promise((resolve) => entry.file(resolve, () => resolve(new File([], entry.name))));
    droppedPaths.set(file, entry.fullPath.slice(1));
    return [file];
  }
  const [reader, children] = [entry.createReader(), []];
  const readMore = () => new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
  for (let more = await readMore(); more.length; more = await readMore()) children.push(...more);
  return (await Promise.all(children.map(filesIn))).flat();
}

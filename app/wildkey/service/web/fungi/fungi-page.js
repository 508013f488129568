// The Fungi page: gathering one specimen's photos and sending them.

import { modelQuery, onModelChosen } from "../models/served.js";
import { Activity } from "../shared/activity.js";
import { request, withQuery } from "../shared/api.js";
import { byId, el, fill, isTyping } from "../shared/dom.js";
import { cameraButton, dropZone, fileButton, PHOTO_TYPES } from "../shared/picker.js";
import { regionalList } from "../shared/regional.js";
import { circumstances } from "./circumstances.js";
import { fungiAnswer } from "./fungi-answer.js";

const LONGEST_NAME = 90; // characters; the service shortens much longer ones

export function startFungiPage() {
  const photos = new Map(); // the name under which it is sent -> { file, element, refusal }
  const activity = new Activity(byId("fungi-status"));
  const addRegionalList = regionalList(byId("fungi-regional"), identify);
  const find = circumstances(byId("fungi-circumstances"), requestChanged);
  const usable = () => [...photos].filter(([, photo]) => !photo.refusal);

  function add(files) {
    for (const file of files) {
      const name = distinctName(file, photos);
      photos.set(name, { file, element: thumbnail(file, name, () => remove([name])) });
    }
    requestChanged();
  }

  function remove(names) {
    for (const name of names) photos.delete(name);
    requestChanged();
    byId("fungi-picker").querySelector("button").focus();
  }

  /** An answer never stays beside photos or facts that it wasn't given. */
  function requestChanged() {
    const all = [...photos.values()];
    activity.stop();
    fill(
      byId("fungi-photos"),
      all.map((photo) => photo.element),
    );
    fill(
      byId("fungi-refused"),
      all.map(({ refusal }) => refusal && el("li", { class: "note danger" }, `${refusal} This file is left out.`)),
    );
    fill(byId("fungi-answer"));
    byId("fungi-placeholder").hidden = false;
    byId("identify").disabled = !usable().length;
    byId("new-specimen").hidden = !photos.size;
  }

  /** A file that the service can't use is marked, and the others go on without it. */
  function leaveOut(error) {
    const photo = photos.get(error.photo);
    if (!photo) return;
    photo.refusal = error.message;
    photo.element.classList.add("refused");
    requestChanged();
    identify();
  }

  function identify() {
    if (!usable().length) return;
    const form = new FormData();
    for (const [name, { file }] of usable()) form.append("images", file, name);
    addRegionalList(form);
    const facts = find.query();
    const address = withQuery("fungi/observations", { ...modelQuery("fungi"), ...facts });
    fill(byId("fungi-answer"));
    byId("fungi-placeholder").hidden = true;
    activity.run((progress) => request(address, { body: form, working: "Identifying…", ...progress }), {
      done: (answer) => show(fungiAnswer(answer, Object.keys(facts).length > 0)),
      failed: leaveOut,
      retry: identify,
    });
    if (!isTyping()) byId("fungi-status").scrollIntoView({ block: "nearest" });
  }

  function show(panel) {
    const heading = fill(byId("fungi-answer"), panel).querySelector("h2");
    if (!isTyping()) heading.focus();
  }

  const choose = fileButton("Choose photos", { accept: PHOTO_TYPES, multiple: true }, add);
  dropZone(byId("fungi-picker"), "Drop photos here", [choose, cameraButton(add)], add);
  onModelChosen("fungi", identify);
  byId("identify").addEventListener("click", identify);
  byId("new-specimen").addEventListener("click", () => {
    find.clear();
    remove([...photos.keys()]);
  });
}

/** A refusal names its file, so each needs a name that is its own (phones call them all image.jpg) and survives a form. */
function distinctName(file, taken) {
  const plain = [...file.name.replace(/["\\/\p{C}]/gu, "_").trim()].slice(-LONGEST_NAME).join("") || "photo";
  let name = plain;
  for (let copy = 2; taken.has(name); copy += 1) name = plain.replace(/(\.\w+)?$/, ` (${copy})$1`);
  return name;
}

/** The file's name stands in for a format that the browser can't show. */
function thumbnail(file, name, onRemove) {
  const image = el("img", { src: URL.createObjectURL(file), alt: name });
  image
    .decode()
    .catch(() => image.complete && !image.naturalWidth && image.replaceWith(el("small", {}, name)))
    .finally(() => URL.revokeObjectURL(image.src));
  return el("li", {}, image, el("button", { "aria-label": `Remove ${name}`, onclick: onRemove }, "×"));
}

// Who decided what about a record and when, and taking a decision back.

import { el, fill, keepingFocus } from "../../shared/dom.js";
import { person, when } from "../../shared/words.js";
import { decision } from "../controls.js";
import { takeBack } from "../saving.js";

export function historyCard(open) {
  const [title, list] = [
    el("h2", { tabindex: -1 }, "History"),
    el("ol", { class: "history", "aria-label": "History" }),
  ];
  const undo = ({ change, text }) =>
    decision("Take back", () => open.settled.then(() => takeBack(change, open.record.uid)), {
      "aria-label": `Take back: ${text}`,
      "data-control": `change ${change}`,
    });
  const row = (event) => {
    const made = [event.who !== null && person(event.who), when(event.at)].filter(Boolean).join(" · ");
    const undone = event.taken_back_at && `Taken back by ${person(event.taken_back_by)} · ${when(event.taken_back_at)}`;
    return el(
      "li",
      { class: undone && "taken-back" },
      el("div", {}, el("p", {}, event.text), el("small", {}, made), undone && el("small", {}, undone)),
      event.change && !undone && undo(event),
    );
  };
  const draw = () => keepingFocus(list, title, () => fill(list, open.record.history.map(row)));
  open.addEventListener("change", draw);
  draw();
  return el("section", { class: "card stack" }, title, list);
}

/** What others did while the record was open. */
export function newsNote(news) {
  const line = ({ who, text, taken_back_at: undone, taken_back_by: undoer }) =>
    undone ? `${person(undoer)} took back: ${text}` : who === null ? text : `${person(who)}: ${text}`;
  return (
    news.length > 0 &&
    el(
      "div",
      { class: "note warning news" },
      el("strong", {}, "This record changed while you had it open."),
      news.map((event) => el("p", {}, line(event))),
    )
  );
}

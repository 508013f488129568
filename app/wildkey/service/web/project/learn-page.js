// The Learn page: teaching the served model from the checked records, and taking that back.

import { Activity } from "../shared/activity.js";
import { request, withQuery } from "../shared/api.js";
import { el, fill, keepingFocus } from "../shared/dom.js";
import { count, modelLabel, percent, person, when } from "../shared/words.js";
import { decision, kindHeader, modelField, pageNamed, rescueFocus } from "./controls.js";
import { jobList, startJob } from "./jobs.js";
import { announce, events, isOpen, KINDS, kindIn, state } from "./state.js";

const WORKS = ["learn", "undo_learning", "answer"];
const HOW = {
  observation: "The model learns from specimens that are checked to species, new species included.",
  plot: "The model learns species from the plants that are marked under Teach, and its threshold from the checked plots.",
};

export function showLearnPage(query, signal) {
  const kind = kindIn(query);
  const { task, noun } = KINDS[kind];
  const [status, offer, lessons] = [
    el("div"),
    el("div", { class: "card stack" }),
    el("ul", { class: "stack", "aria-label": "Lessons" }),
  ];
  const [header, activity] = [kindHeader("learn", kind, "Teach the model", HOW[kind]), new Activity(status)];
  const chooser = modelField(task);
  const heading = header.querySelector("h1");
  const isOurs = ({ request: asked }) => asked.task === task && WORKS.includes(asked.work);
  const start = (job) => activity.run(() => startJob({ task, model: chooser.control.value, ...job }), { done: load });
  const since = state.jobs.find((job) => !isOpen(job))?.id ?? 0;
  let taught = []; // the lines of the latest lesson, which its job would repeat
  const isNews = (job) => isOurs(job) && (isOpen(job) || job.id > since);
  const isToldByLesson = (job) =>
    job.state === "done" && !job.problems.length && job.request.work === "learn" && job.messages[0] === taught[0];
  const jobs = jobList(
    (all) =>
      all
        .filter(isNews)
        .slice(0, 1)
        .filter((job) => !isToldByLesson(job)),
    { signal },
  );

  function load() {
    const model = chooser.control.value;
    if (!model) return fill(offer, el("p", {}, `This service runs no model for ${task}.`));
    activity.run(() => request(withQuery("project/learning", { task, model }), { signal }), {
      done: show,
      retry: load,
    });
  }

  function show({ model, teachers, changed, undo, lessons: all }) {
    const disabled = state.jobs.some((job) => isOurs(job) && isOpen(job));
    const undoButton = ({ id }) =>
      id === undo &&
      el(
        "div",
        {},
        decision("Undo this learning", () => start({ work: "undo_learning", lesson: id }), { disabled }),
      );
    taught = all[0]?.lines ?? [];
    keepingFocus(pageNamed("learn"), heading, () => {
      fill(
        offer,
        el(
          "div",
          {},
          el("h2", {}, `${count(teachers, `${kind === "plot" ? "checked or marked" : "checked"} ${noun}`)} can teach`),
          el(
            "p",
            { class: "quiet" },
            `Model ${modelLabel(model)}. `,
            all.length > 0 && `${count(changed, "record")} changed since it last learned.`,
          ),
        ),
        el(
          "p",
          {},
          "Once enough are checked, some are held out to compare the model before and after. It then answers the unchecked records again. Checked ones never change.",
        ),
        el(
          "div",
          { class: "buttons" },
          decision("Learn now", () => start({ work: "learn" }), {
            class: "primary",
            disabled: disabled || !(teachers || all.length),
          }),
          decision("Answer again without learning", () => start({ work: "answer" }), { disabled }),
        ),
      );
      fill(
        lessons,
        all.map((lesson) => lessonCard(lesson, undoButton(lesson))),
      );
    });
    announce("state"); // redraws the jobs
  }

  fill(pageNamed("learn"), header, el("div", { class: "stack narrow" }, chooser, offer, status, jobs, lessons));
  rescueFocus(heading);
  chooser.addEventListener("change", load);
  events.addEventListener("records", load, { signal });
  load();
}

function lessonCard({ at, who, is_taken_back: isTakenBack, report: { held_out: figures }, lines }, undo) {
  const figure = (label, share) => [
    el("dt", {}, label),
    el("dd", { class: "bar", style: { "--share": share } }),
    el("dd", { class: "figure" }, percent(share)),
  ];
  return el(
    "li",
    { class: "card stack" },
    el(
      "header",
      { class: "toolbar" },
      el("h3", {}, "Learned ", el("span", { class: "quiet" }, `${when(at)} · ${person(who)}`)),
      isTakenBack && el("span", { class: "standing" }, "Undone"),
    ),
    figures && el("dl", { class: "before-after" }, figure("Before", figures.before), figure("After", figures.after)),
    el(
      "div",
      {},
      lines.map((line) => el("p", {}, line)),
    ),
    undo,
  );
}

// Starts the pages, and shows the one that the address names.

import { startFungiPage } from "./fungi/fungi-page.js";
import { showModels } from "./models/models-page.js";
import { loadedModel, loadModels } from "./models/served.js";
import { startPlotPage } from "./plots/plot-page.js";
import { homeOfProject, openProject } from "./project/project.js";
import { byId, fill } from "./shared/dom.js";

const pages = [...document.querySelectorAll("[data-page]")];
let projectPages = {}; // name -> a function of the address's query and a signal, which draws the page
let visit = null; // aborted when its page is left
let hasProject = false;

function showPage() {
  const [wanted, query] = location.hash.slice(1).split(/\?(.*)/);
  const exists = (page) => page.dataset.page === wanted && (!page.closest("#project") || wanted in projectPages);
  const name = pages.some(exists) ? wanted : home();
  visit?.abort();
  visit = new AbortController();
  for (const page of document.querySelectorAll("[data-drawn-anew]")) fill(page);
  for (const page of pages) page.hidden = page.dataset.page !== name;
  byId("project").hidden = !(name in projectPages);
  for (const link of document.querySelectorAll(".masthead nav a")) {
    const isCurrent = link.hash === `#${name === "record" ? "records" : name}`;
    link.setAttribute("aria-current", isCurrent ? "page" : "false");
    if (isCurrent) document.title = `${link.textContent} · Wildkey`;
  }
  projectPages[name]?.(Object.fromEntries(new URLSearchParams(query)), visit.signal);
}

function home() {
  if ("records" in projectPages) return homeOfProject();
  return ["plants", "cover"].some(loadedModel) && !loadedModel("fungi") ? "plot" : "fungi";
}

startFungiPage();
startPlotPage();
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  showPage();
});
if (["#fungi", "#plot", "#models"].includes(location.hash)) showPage(); // the others must wait for the service

const reloadModels = loadModels({
  onLoaded: ({ project }) => {
    showModels();
    if (hasProject) return;
    hasProject = project;
    byId("without-project").hidden = hasProject;
    if (!hasProject) return showPage();
    openProject(reloadModels, (opened) => {
      projectPages = opened;
      showPage();
    });
  },
  onFailed: () => visit || showPage(),
});

// The three tools on a plot's page. The choice holds from one plot to the next.

import { el } from "../../shared/dom.js";
import { button } from "../controls.js";
import { coverTool } from "../cover/cover-tool.js";
import { speciesTool } from "./species-tool.js";
import { teachTool } from "./teach-tool.js";

const TOOLS = {
  species: { title: "Species", build: speciesTool },
  cover: { title: "Cover", build: coverTool, needsPhoto: true },
  teach: { title: "Teach", build: teachTool, needsPhoto: true },
};
const NO_PHOTO = "The project has no copy of this plot's photo. Add the run again together with its photos.";

export class PlotTools {
  #chosen;
  #shown = null;

  /** `reopen` shows the plot again. It first calls its argument, unless typed text can't be saved. */
  constructor({ tool }, reopen) {
    const choose = ({ target }) => reopen(() => this.#choose(target.value));
    const buttons = Object.entries(TOOLS).map(([value, { title }]) => button(title, choose, { value }));
    this.tabs = el("div", { class: "tabs", role: "group", "aria-label": "Tools", hidden: true }, buttons);
    this.#choose(Object.hasOwn(TOOLS, tool ?? "") ? tool : "species");
  }

  /** For the page's address. */
  get query() {
    return this.#chosen === "species" ? {} : { tool: this.#chosen };
  }

  /** The chosen tool, for the open record. */
  view(open, controls) {
    const [{ build, needsPhoto }, photo] = [TOOLS[this.#chosen], open.record.photos.find(({ id }) => id)];
    this.#shown = photo || !needsPhoto ? build(open, photo, controls) : el("p", { class: "placeholder" }, NO_PHOTO);
    return this.#shown;
  }

  /** The old tool goes at once: what was typed into it while the new one loads would be lost. */
  #choose(tool) {
    this.#chosen = tool;
    this.#shown?.remove();
    for (const tab of this.tabs.children) tab.ariaPressed = tab.value === tool;
  }
}

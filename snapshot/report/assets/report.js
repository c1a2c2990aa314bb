"use strict";
// Text from a run only ever becomes a text node. Nothing here may use innerHTML.

const data = JSON.parse(document.getElementById("data").textContent);
const rows = [...document.querySelectorAll(".scenario")];
const filters = document.getElementById("filters");
const PROCESSES = {
  fresh: "a fresh agent process",
  kept: "a kept agent process",
  rerun: "failed on a kept process, then ran on a fresh one",
};

/** `el("p.hint", ...)`: children may be nested in arrays, and those that are falsy are left out. */
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
const keyOf = (index) => rows[index].querySelector(".key").textContent;

function side(kind, pieces) {
  if (!pieces) return el("td.absent");
  const mark = kind === "old" ? "del" : "ins";
  return el(`td.${kind}`, pieces.map((text, index) => (index % 2 ? el(mark, text) : text)));
}

function diffRow([kind, left, right]) {
  if (kind === "change") return el("tr", side("old", left), side("new", right));
  if (kind === "same") return el("tr", el("td", left), el("td", left));
  return el("tr", Object.assign(el("td.place", left), { colSpan: 2 }));
}

function table(index, titles = ["Expected", "Actual"]) {
  const head = el("thead", el("tr", titles.map((title) => el("th", title))));
  return el("table.diff", head, el("tbody", data.tables[index].map(diffRow)));
}

function fold(title, content, open = false) {
  return Object.assign(el("details.fold", el("summary", title), content), { open });
}

function failureView(failure) {
  const leads = failure.divergence !== null;
  return el(
    "div.failure",
    leads && table(failure.divergence),
    el("pre.message", failure.message, failure.file && el("span.quiet", `  ${failure.file}`)),
    failure.diff !== null && (leads ? fold("Whole diff", table(failure.diff)) : table(failure.diff)),
    failure.hint && el("p.hint", failure.hint),
  );
}

function commandView([name, command]) {
  const code = el("code", command);
  const button = el("button", "Copy");
  button.setAttribute("aria-label", `Copy the ${name} command`);
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code); // all that can be done where the clipboard is refused
    await navigator.clipboard?.writeText(command).then(() => (button.textContent = "Copied"), () => {});
  });
  return el("div.command", el("span.quiet", name), code, button);
}

function causeView(cause) {
  const links = cause.scenarios.map((index) => Object.assign(el("a", keyOf(index)), { href: `#s${index}` }));
  return [
    failureView(cause.failure),
    el("p.links", links),
    el("div", Object.entries(cause.commands).map(commandView)),
  ];
}

function itemView(item) {
  return el(
    `li.${item.role}${item.failed ? ".bad" : ""}`,
    el("span.role", item.role === "end" ? "turn end" : item.role),
    el(
      "div",
      item.title && el("div.title", item.title),
      item.text && el("pre", item.text),
      item.result !== null && el("pre.result", item.result || "(empty)"),
    ),
  );
}

function workspaceView(change) {
  const title = [el("span.tag", change.change), " ", el("code", change.path)];
  return change.diff === null ? el("p.unfolded", title) : fold(title, table(change.diff, ["Before", "After"]));
}

function timingsView(timings) {
  const total = timings.reduce((sum, [, ms]) => sum + Number(ms), 0) || 1;
  let elapsed = 0;
  const stages = timings.map(([stage, ms]) => {
    const span = el("span");
    Object.assign(span.style, { marginLeft: `${(100 * elapsed) / total}%`, width: `${(100 * ms) / total}%` });
    elapsed += Number(ms);
    return [el("span", stage), el("span.aside", duration(ms)), el("span.track", span)];
  });
  return el("div.timings", stages);
}

function part(title, items, view) {
  return items?.length > 0 && el("section", el("h3", title), view(items));
}

function scenarioView(scenario) {
  const facts = [scenario.composition && `composition ${scenario.composition}`, PROCESSES[scenario.process]];
  const lines = (items) => el("pre", items.join("\n"));
  return [
    scenario.failures.map(failureView),
    scenario.failures.length && el("div", Object.entries(scenario.commands).map(commandView)),
    part("Skipped", scenario.skipReason, (reason) => el("pre", reason)),
    part("Warnings", scenario.warnings, lines),
    part("Files changed", scenario.written, lines),
    part("Conversation", scenario.conversation, (items) => el("ol.conversation", items.map(itemView))),
    part("Workspace changes", scenario.workspace, (changes) => [
      changes.map(workspaceView),
      scenario.moreWorkspace && el("p.quiet", `… ${scenario.moreWorkspace} more in report.json`),
    ]),
    part("Agent's stderr", scenario.stderr, (text) => el("pre.result", text)),
    part("Time", scenario.timings, timingsView),
    scenario.leftOut && el("p.quiet", `To keep this page small, the conversation is only in ${scenario.leftOut}.`),
    el("p.quiet", facts.filter(Boolean).join(" · ")),
  ];
}

function draw(details) {
  if (details.childElementCount > 1) return;
  const view = details.matches(".cause")
    ? causeView(data.causes[details.dataset.index])
    : scenarioView(data.scenarios[details.id.slice(1)]);
  details.append(el("div.body", view));
}

const haystacks = [];

function haystack(index) {
  const { failures, warnings } = data.scenarios[index];
  const texts = failures.map((f) => [f.kind, f.message, f.file, data.tables[f.divergence]?.map(sidesText)]);
  return [rows[index].firstChild.textContent, warnings, texts].flat(Infinity).join(" ").toLowerCase();
}

const sidesText = ([, ...sides]) => sides.map((pieces) => pieces?.join(""));

function applyFilters() {
  const { status, profile, text } = Object.fromEntries(new FormData(filters));
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0;
  rows.forEach((row, index) => {
    const matches =
      (!status || row.dataset.status === status) &&
      (!profile || row.dataset.profile === profile) &&
      words.every((word) => (haystacks[index] ??= haystack(index)).includes(word));
    row.hidden = !matches;
    shown += matches;
  });
  document.getElementById("shown").textContent = shown < rows.length ? `${shown} of ${rows.length}` : shown;
  document.getElementById("none").hidden = shown > 0;
}

function reveal(hash) {
  const row = /^#s\d+$/.test(hash) && rows[hash.slice(2)];
  if (!row) return;
  if (row.hidden) {
    filters.reset();
    applyFilters();
  }
  draw(row);
  row.open = true;
  row.firstChild.focus();
  row.scrollIntoView();
}

function onKey(event) {
  if (event.target.matches("input[type=search], select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    filters.elements.text.focus();
  } else if (event.key === "j" || event.key === "k") {
    const stops = [...document.querySelectorAll(".card > details:not([hidden])")];
    const here = stops.indexOf(event.target.closest(".card > details"));
    stops[Math.max(0, here + (event.key === "j" ? 1 : -1))]?.firstChild.focus();
  }
}

// `toggle` does not bubble, so it is caught on the way down.
document.addEventListener("toggle", ({ target }) => target.matches(".card > [open]") && draw(target), true);
document.addEventListener("keydown", onKey);
document.addEventListener("click", ({ target }) => target.matches(".links a") && reveal(target.hash));
filters.addEventListener("input", applyFilters);
filters.addEventListener("change", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
for (const share of document.querySelectorAll("[data-share]")) share.style.flexGrow = share.dataset.share;
const firstCause = document.querySelector(".cause");
if (firstCause) {
  draw(firstCause);
  firstCause.open = true;
}
reveal(location.hash);

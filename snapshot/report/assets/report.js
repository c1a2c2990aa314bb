"use strict";
// Text from a run only ever becomes a text node. Nothing here may use innerHTML.

const data = JSON.parse(document.getElementById("data").textContent);
const rows = [...document.querySelectorAll(".scenario")];
const filters = document.getElementById("filters");
const causeRows = [...document.querySelectorAll(".cause")];
const COPIED_MS = 1500;
// How many rows of a diff, failures of a cause, and links to its scenarios show before one asks for more.
const [ROWS, OPEN, LINKS] = [20, 3, 12];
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
const labelOf = (row) => row.querySelector(".key").textContent;

function link(index, text) {
  const node = Object.assign(el("a", text), { href: linkTo(rows[index]) });
  node.dataset.row = index;
  return node;
}

const fileLink = ({ path, link }) => el("pre", Object.assign(el("a", path), { href: link }));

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

/** A long one ends with a button for the rest, which costs nothing until it is pressed. */
function table(index, titles = ["Expected", "Actual"]) {
  const all = data.tables[index];
  const first = all.length > 2 * ROWS ? all.slice(0, ROWS) : all;
  const body = el("tbody", first.map(diffRow));
  if (first !== all) {
    const button = el("button", `Show the other ${all.length - ROWS} rows`);
    const last = el("tr", Object.assign(el("td.place", button), { colSpan: 2 }));
    button.addEventListener("click", () => {
      for (const row of all.slice(ROWS)) body.append(diffRow(row));
      last.nextSibling.tabIndex = -1;
      last.nextSibling.focus();
      last.remove();
    });
    body.append(last);
  }
  return el("table.diff", el("thead", el("tr", titles.map((title) => el("th", title)))), body);
}

/** `content` gives what it holds, once it is open. */
function fold(title, content, open = false) {
  const node = Object.assign(el("details.fold", el("summary", title)), { open });
  const fill = () => node.open && node.childElementCount === 1 && node.append(el("div.folded", content()));
  node.addEventListener("toggle", fill);
  fill();
  return node;
}

const spelled = (text) => text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? el("code", piece) : piece));

function failureView(failure) {
  const hasDivergence = failure.divergence !== null;
  const diff = () => table(failure.diff);
  return el(
    "div.failure",
    failure.title && el("p.title", failure.title),
    hasDivergence && table(failure.divergence),
    el("pre.message", failure.message, failure.file && el("span.quiet", `  ${failure.file}`)),
    failure.diff !== null && (hasDivergence ? fold("Whole diff", diff) : diff()),
  );
}

function firstOf(failures) {
  const rest = failures.slice(OPEN);
  return [
    failures.slice(0, OPEN).map(failureView),
    rest.length > 0 && fold(`And ${rest.length} more`, () => rest.map(failureView)),
  ];
}

function failuresView(failures) {
  const following = failures.filter((one) => one.follows);
  const hints = new Set(failures.map((one) => one.hint).filter(Boolean));
  return [
    firstOf(failures.filter((one) => !one.follows)),
    following.length > 0 && el("section.following", el("h3", "With it"), firstOf(following)),
    [...hints].map((hint) => el("p.hint", spelled(hint))),
  ];
}

function commandView([name, command]) {
  const code = el("code", command);
  const button = el("button", "Copy");
  button.setAttribute("aria-label", `Copy the ${name} command`);
  let timer;
  const copied = () => {
    button.textContent = "Copied";
    clearTimeout(timer);
    timer = setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
  };
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code); // all that can be done where the clipboard is refused
    await navigator.clipboard?.writeText(command).then(copied, () => {});
  });
  return el("div.command", el("span.quiet", name), code, button);
}

function causeView(cause, title) {
  const count = cause.scenarios.length;
  const links = () => el("p.links", cause.scenarios.map((index) => link(index, labelOf(rows[index]))));
  return [
    failuresView(cause.failures.map((one) => (one.title === title ? { ...one, title: "" } : one))),
    cause.obstacles.map((text) => el("p.quiet", spelled(text))),
    el("div", Object.entries(cause.commands).map(commandView)),
    fold(count > 1 ? `In ${count} scenarios` : "In 1 scenario", links, count <= LINKS),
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
      item.rest && el("p.rest", item.rest),
    ),
  );
}

const conversationView = (items) => el("ol.conversation", items.map(itemView));

function childView({ title, items }) {
  const view = fold(title, () => (items.length ? conversationView(items) : el("p.quiet", "Nothing was said.")), true);
  view.classList.add("child");
  return view;
}

function workspaceView(change) {
  const title = [el("span.tag", change.change), " ", el("code", change.path)];
  if (change.diff === null) return el("p.unfolded", title);
  return fold(title, () => table(change.diff, ["Before", "After"]));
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

function scenarioView(scenario, index) {
  const composition = scenario.composition && `composition ${scenario.composition}`;
  const facts = [composition, PROCESSES[scenario.process], scenario.confined];
  const lines = (items) => el("pre", items.join("\n"));
  return [
    failuresView(scenario.failures),
    scenario.failures.length && el("div", Object.entries(scenario.commands).map(commandView)),
    part("Skipped", scenario.skipReason, (reason) => el("pre", reason)),
    part("Cached", scenario.cached, (reason) => el("p", spelled(reason))),
    part("Warnings", scenario.warnings, lines),
    part("Files changed", scenario.written, lines),
    scenario.requests && el("section.requests", el("h3", "Requests to the model"), fileLink(scenario.requests)),
    part("Run folders", scenario.runFolders, lines),
    part("Conversation", scenario.conversation, conversationView),
    part("Children", scenario.children, (children) => [
      children.map(childView),
      scenario.moreChildren && el("p.rest", scenario.moreChildren),
    ]),
    part("Workspace changes", scenario.workspace, (changes) => [
      changes.map(workspaceView),
      scenario.moreWorkspace && el("p.quiet", `… ${scenario.moreWorkspace} more in report.json`),
    ]),
    part("Agent's stderr", scenario.stderr, (text) => [
      el("pre.result", text),
      scenario.stderrFile && el("p.rest", `This is its end. All of it is in ${scenario.stderrFile}.`),
    ]),
    part("Prompt cache", scenario.promptCache, lines),
    part("Time", scenario.timings, timingsView),
    scenario.leftOut && el("p.quiet", `To keep this page small, the conversation is only in ${scenario.leftOut}.`),
    el("p.quiet", facts.filter(Boolean).map((fact) => `${fact} · `), link(index, "Link to this scenario")),
  ];
}

function draw(details) {
  if (details.childElementCount > 1) return;
  const view = details.matches(".cause")
    ? causeView(data.causes[details.dataset.index], details.querySelector(".name").textContent)
    : scenarioView(data.scenarios[details.id.slice(1)], details.id.slice(1));
  details.append(el("div.body", view));
}

const haystacks = [];

/** Durations and counts are left out: a number that is typed is meant for a name or a message. */
function haystack(index) {
  const { failures, warnings, skipReason, causes } = data.scenarios[index];
  const titles = [...rows[index].firstChild.querySelectorAll(".status, .key, .reason")].map((one) => one.textContent);
  const start = (f) => data.tables[f.divergence ?? f.diff]?.slice(0, ROWS).map(sidesText);
  const texts = failures.map((f) => [f.title, f.kind, f.message, f.file, start(f)]);
  return [titles, causes, skipReason, warnings, texts].flat(Infinity).join(" ").toLowerCase();
}

const sidesText = ([, ...sides]) => sides.map((pieces) => pieces?.join(""));

function applyFilters() {
  const { status, profile, text } = Object.fromEntries(new FormData(filters));
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const counts = {};
  let shown = 0;
  rows.forEach((row, index) => {
    // A status's count is how many rows choosing it would show.
    const counted =
      (!profile || row.dataset.profile === profile) &&
      words.every((word) => (haystacks[index] ??= haystack(index)).includes(word));
    counts[row.dataset.status] = (counts[row.dataset.status] ?? 0) + counted;
    row.hidden = !counted || (Boolean(status) && row.dataset.status !== status);
    shown += !row.hidden;
  });
  for (const count of filters.querySelectorAll("input + .quiet")) {
    count.textContent = counts[count.previousElementSibling.value];
  }
  document.getElementById("shown").textContent = shown < rows.length ? `${shown} of ${rows.length}` : shown;
  document.getElementById("none").hidden = shown > 0;
}

// The address is `#KEY?status=failed&profile=acp&text=words`, and every part of it is optional. A cause's id may
// stand for the key.
let linked = null; // the row that it names
let opened = []; // the scenarios that are open, with the latest last

const linkTo = (row) => `#${row ? encodeURIComponent(labelOf(row)).replaceAll("%2F", "/") : ""}`;

function address(row) {
  const chosen = String(new URLSearchParams([...new FormData(filters)].filter(([, value]) => value)));
  return linkTo(row) + (chosen && `?${chosen}`);
}

function remember(row) {
  linked = row;
  const hash = address(row);
  history.replaceState(null, "", hash === "#" ? location.pathname + location.search : hash);
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // typed by hand, with a bare `%`
  }
}

function setFilters(query) {
  filters.reset();
  for (const name of ["status", "profile", "text"]) filters.elements[name].value = query.get(name) ?? "";
  if (filters.elements.profile.selectedIndex < 0) filters.elements.profile.value = "";
  applyFilters();
}

function followAddress() {
  const [, path, query] = /^#?([^?]*)(.*)$/.exec(location.hash);
  const name = decoded(path);
  setFilters(new URLSearchParams(query));
  // A merged report has a key once for each platform. The bare key then means the first.
  linked = rows.find((row) => labelOf(row) === name) ?? rows.find((row) => row.dataset.key === name) ?? null;
  const unknown = document.getElementById("unknown");
  const cause = linked ? null : causeRows[data.causes.findIndex((one) => one.id === name)];
  unknown.hidden = !name || Boolean(linked ?? cause);
  unknown.textContent = unknown.hidden ? "" : `This report has no scenario or cause ${name}.`;
  if (linked) reveal(linked);
  else if (cause) show(cause);
  else if (name) unknown.scrollIntoView();
}

function show(row) {
  draw(row);
  row.open = true;
  row.firstChild.focus();
  row.scrollIntoView();
}

function reveal(row) {
  if (row.hidden) setFilters(new URLSearchParams());
  show(row);
  remember(row);
}

function onFilter() {
  applyFilters();
  remember(linked?.hidden ? null : linked);
}

function onToggle({ target }) {
  if (target.matches(".card > [open]")) draw(target);
  if (!target.matches(".scenario")) return;
  opened = [...opened.filter((row) => row !== target), ...(target.open ? [target] : [])];
  if (target.open || target === linked) remember(opened.findLast((row) => !row.hidden) ?? null);
}

let visited = null; // the row that `j` and `k` move from; a click on its text takes the focus nowhere

function onVisit({ target }) {
  if (target.closest("#filters")) visited = filters;
  else visited = target.closest(".card > details") ?? visited;
}

function onClick(event) {
  const link = event.target.closest("a[data-row]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault(); // the link itself has no filters, and would clear them
  const row = rows[link.dataset.row];
  if (row !== linked) history.pushState(null, "", address(row));
  reveal(row);
}

function move(step) {
  const stops = [...document.querySelectorAll(".card > details:not([hidden])")];
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = stops.filter((stop) => !visited || visited.compareDocumentPosition(stop) & side);
  beyond.at(step > 0 || !visited ? 0 : -1)?.firstChild.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "Escape" && event.target.closest("#filters")) {
    event.preventDefault(); // or the browser would clear the text
    event.target.blur();
    move(1);
  } else if (event.target.matches("input[type=search], select")) {
    return;
  } else if (event.key === "/") {
    event.preventDefault();
    filters.elements.text.focus();
  } else if (event.key === "j" || event.key === "k") {
    move(event.key === "j" ? 1 : -1);
  }
}

// `toggle` does not bubble, so it is caught on the way down.
document.addEventListener("toggle", onToggle, true);
document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
document.addEventListener("focusin", onVisit);
document.addEventListener("pointerdown", onVisit);
window.addEventListener("hashchange", followAddress);
filters.addEventListener("input", onFilter);
filters.addEventListener("change", onFilter);
filters.addEventListener("submit", (event) => event.preventDefault());
for (const share of document.querySelectorAll("[data-share]")) share.style.flexGrow = share.dataset.share;
for (const node of document.querySelectorAll(".spelled")) node.replaceChildren(...spelled(node.textContent));
const [firstCause] = causeRows;
if (firstCause) {
  draw(firstCause);
  firstCause.open = true;
}
history.scrollRestoration = location.hash ? "manual" : "auto"; // or a reload would scroll away from the row
followAddress();

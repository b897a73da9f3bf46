// Draws the records, a page at a time.
import { button, byId, element } from "./page.js";
import { anyOf, excerpt, searchPatterns, termPatterns } from "./search.js";

const PAGE = 100;
const { terms: studyTerms, isRow } = JSON.parse(byId("setup").textContent);
const terms = termPatterns(studyTerms);
const stored = JSON.parse(byId("profile").textContent).records ?? [];
const records = stored.map(record => ({ date: "", detail: "", text: "", ...record }));
records.sort((a, b) => b.date.localeCompare(a.date));
let searched = [];

// The ids of the records that convinced the reviewer.
export const evidence = new Set();

export function citation(id) {
  const record = records.find(each => each.id === id);
  return record ? `${record.date} ${record.name}`.trim() : id;
}

function marked(text) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(anyOf([...terms, ...searched]))) {
    parts.push(text.slice(end, match.index), element("mark", "", match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

function note(whole) {
  const short = excerpt(whole, terms, searched);
  const text = element("p", "text", ...marked(short.text));
  if (short.text === whole) return [text];
  const further = short.hidden === 1 ? "1 more passage mentions" : `${short.hidden} more passages mention`;
  const label = short.hidden ? `${further} the condition. Show the whole note` : "Whole note";
  const opener = button(short.hidden ? "link flag" : "link", label, () => {
    const isOpen = text.classList.toggle("whole");
    text.replaceChildren(...marked(isOpen ? whole : short.text));
    opener.textContent = isOpen ? "Less" : label;
  });
  return [text, opener];
}

function row(record) {
  const tick = Object.assign(element("input", ""), {
    type: "checkbox",
    value: record.id,
    checked: evidence.has(record.id),
    tabIndex: -1,
    title: "This record convinced me",
  });
  const name = element("span", "name", ...marked(record.name));
  const what = element("div", "what", name, " ", element("span", "detail", ...marked(record.detail)));
  if (record.flag) what.append(" ", element("span", "flag", record.flag));
  if (record.text) what.append(...note(record.text));
  const made = element("div", isRow ? "record cell" : "record", tick);
  if (!isRow) made.append(element("time", "", record.date), element("span", "kind", record.kind));
  made.append(what);
  made.tabIndex = -1;
  return made;
}

function list(into, shown, from = 0) {
  into.append(...shown.slice(from, from + PAGE).map(row));
  const left = shown.length - from - PAGE;
  if (left <= 0) return;
  const more = button("link more", `Show more (${left.toLocaleString("en")} left)`, () => {
    more.remove();
    list(into, shown, from + PAGE);
  });
  into.append(more);
}

function fill(id, shown, isHidden, count) {
  const section = byId(id);
  section.hidden = isHidden;
  section.querySelector("small").textContent = count ?? (shown.length ? shown.length.toLocaleString("en") : "none");
  section.lastElementChild.replaceChildren();
  list(section.lastElementChild, shown);
}

// The records with all the searched words, or else those with any of them.
function find(among) {
  const words = searched.map(pattern => anyOf([pattern]));
  const has = record => word => `${record.date} ${record.name} ${record.detail} ${record.text}`.search(word) >= 0;
  const withAll = among.filter(record => words.every(has(record)));
  const withSome = among.filter(record => words.some(has(record)));
  if (words.length < 2) return { found: withAll, count: `${withAll.length} found` };
  const found = [...new Set([...withAll, ...withSome])];
  return { found, count: `${withAll.length} with all the words, then ${found.length - withAll.length} with some` };
}

function draw() {
  searched = searchPatterns(byId("search").value);
  const kind = byId("kind").value;
  const isNarrowed = Boolean(searched.length || kind);
  const mentions = isNarrowed ? [] : records.filter(record => record.text.search(anyOf(terms)) >= 0);
  const relevant = isNarrowed ? [] : records.filter(record => record.relevant && !mentions.includes(record));
  const { found, count } = find(records.filter(record => !kind || record.kind === kind));
  fill("mentions", mentions, isNarrowed || !terms.length);
  fill("relevant", relevant, isNarrowed || isRow);
  fill("all", found, false, isNarrowed ? count : null);
  byId("all").open = isNarrowed || records.length <= PAGE || !(mentions.length + relevant.length);
}

export function search(text) {
  const box = byId("search");
  if (!box) return;
  box.value = text;
  box.focus();
  draw();
}

export function move(step) {
  const visible = () => [...document.querySelectorAll(".reading .record, [open] .record")];
  const current = document.activeElement.closest(".record");
  if (step > 0 && current?.nextElementSibling?.matches(".more")) current.nextElementSibling.click();
  if (step > 0 && byId("all") && (current ?? undefined) === visible().at(-1)) byId("all").open = true;
  const rows = visible();
  rows[Math.max(0, rows.indexOf(current) + step)]?.focus();
}

export function drawRecords() {
  for (const place of document.querySelectorAll("[data-evidence]")) {
    const ids = new Set(JSON.parse(place.dataset.evidence));
    list(place, records.filter(record => ids.delete(record.id)));
    if (ids.size) place.append(element("p", "", `Also cited: ${[...ids].join("; ")}`));
  }
  if (!byId("all")) return;
  const kinds = [...new Set(records.map(record => record.kind))].sort();
  byId("kind").append(...kinds.map(kind => new Option(kind)));
  byId("search").oninput = draw;
  byId("kind").oninput = draw;
  draw();
}

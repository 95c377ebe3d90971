// The review queue. Users' text reaches the page only as text nodes.
"use strict";
const byId = (id) => document.getElementById(id);
const { run, queueColumn, ownColumns, thresholds, entries, pictures } = JSON.parse(byId("queue").textContent);
const LABELS = { a: "authentic", s: "splice", c: "copy_move", g: "ai_generated", t: "tampered" };
const PAGE = 100;
const STORE = `forgery-ray 1 ${JSON.stringify(run)} `;

entries.forEach((entry, rank) => Object.assign(entry, { rank, first: entry.rows[0], picture: pictures[rank] }));
let shown = [], position = 0, listed = PAGE;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}
// Controls and direction marks in a name could disguise it.
const visible = (text) => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (each) => escape(each).replace("%", "\\"));
const address = (row) => element("bdi", { dir: "ltr" }, visible(row.uri));
const score = (value) => (value === null ? "no score" : value.toFixed(3));
const count = (value) => value.toLocaleString("en");

// Decisions. Each is stored alone, so two tabs lose none, and with all that its export needs.
const decisions = new Map();

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    byId("unsaved").hidden = false;
  }
}

function loadDecisions() {
  withStorage((storage) => {
    decisions.clear();
    for (const key of Object.keys(storage).filter((each) => each.startsWith(STORE))) {
      decisions.set(key.slice(STORE.length), JSON.parse(storage.getItem(key)));
    }
  });
  for (const row of entries.flatMap((entry) => entry.rows)) {
    if (decisions.get(row.uri)?.sha256 !== row.sha256) decisions.delete(row.uri); // It is another file now.
  }
}

const labelOf = (row) => decisions.get(row.uri)?.label;
const isDecided = (entry) => entry.rows.every(labelOf);
const labelsOf = (entry) => [...new Set(entry.rows.map(labelOf))];

function decide(entry, row, label) {
  const own = Object.fromEntries(ownColumns.map((name, n) => [name, row.own[n]]));
  // A scene stays on one side of a training split, so the copies share a group.
  const group = own.group || entry.first.sha256.slice(0, 16);
  const record = { ...own, uri: row.uri, label, group, sha256: row.sha256, [queueColumn]: run };
  if (label) decisions.set(row.uri, record);
  else decisions.delete(row.uri);
  const key = STORE + row.uri;
  withStorage((storage) => (label ? storage.setItem(key, JSON.stringify(record)) : storage.removeItem(key)));
}

function mark(label) {
  const entry = shown[position];
  if (!entry) return;
  entry.rows.forEach((row) => decide(entry, row, label));
  select(label ? position + 1 : position);
}

function exportDecisions() {
  const records = [...decisions.values()].sort((one, other) => (one.uri < other.uri ? -1 : 1));
  const names = [...new Set(["uri", "label", "group", queueColumn, "sha256", ...records.flatMap(Object.keys)])];
  // A spreadsheet runs a cell that starts like a formula, even in quotes.
  const cell = (value) => `"${String(value ?? "").replace(/^(\s*[=+@-]|[\t\r])/, "'$1").replaceAll('"', '""')}"`;
  const lines = [names, ...records.map((record) => names.map((name) => (Object.hasOwn(record, name) ? record[name] : "")))];
  const csv = new Blob(["\ufeff", ...lines.map((line) => `${line.map(cell).join(",")}\r\n`)], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(csv), download: "decisions.csv" }).click();
}

// The list.
function filter() {
  const [search, verdicts, detector, state, order] = ["search", "verdict", "detector", "state", "order"].map(
    (id) => byId(id).value,
  );
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (row) => words.every((word) => [row.uri, row.reason, ...row.own].join("\n").toLowerCase().includes(word));
  const orders = {
    rank: (one, other) => one.rank - other.rank,
    uploads: (one, other) => other.uploads - one.uploads,
    uri: (one, other) => one.first.uri.localeCompare(other.first.uri),
  };
  shown = entries
    .filter((entry) => verdicts.includes(entry.first.verdict) && (!detector || entry.first.detector === detector))
    .filter((entry) => (!state || isDecided(entry) === (state === "done")) && entry.rows.some(matches))
    .sort(orders[order] ?? ((one, other) => (other.first[order] ?? -1) - (one.first[order] ?? -1)));
  listed = PAGE;
  select(0);
}

function headline(entry) {
  const { verdict, forgery_score } = entry.first;
  return [
    element("b", { className: verdict }, verdict),
    ` ${score(forgery_score)}`,
    entry.uploads > 1 && element("span", { className: "tag" }, `${count(entry.uploads)} copies`),
    ...labelsOf(entry).map((label) => label && element("span", { className: "tag decision" }, label)),
  ];
}

function listItem(entry, index) {
  return element(
    "div",
    { className: "entry", role: "option", ariaSelected: index === position, onclick: () => select(index) },
    entry.picture?.image && element("img", { src: entry.picture.image, alt: "" }),
    element(
      "div",
      {},
      element("p", {}, ...headline(entry)),
      element("p", { className: "address" }, address(entry.first)),
      element("p", { className: "quiet" }, entry.first.reason),
    ),
  );
}

function select(index) {
  position = Math.max(0, Math.min(index, shown.length - 1));
  if (position >= listed - 1) listed += PAGE;
  const list = byId("list"), items = shown.slice(0, listed).map(listItem), top = list.scrollTop;
  list.replaceChildren(...items);
  if (listed < shown.length) list.append(element("button", { onclick: () => select(listed) }, "Show more"));
  if (!shown.length) list.append(element("p", { className: "quiet" }, "Nothing matches."));
  list.scrollTop = top;
  if (shown.length) { // Not scrollIntoView, which would also move the page.
    const item = items[position].getBoundingClientRect(), frame = list.getBoundingClientRect();
    list.scrollTop += Math.min(item.top - frame.top, Math.max(item.bottom - frame.bottom, 0));
  }
  byId("case").replaceChildren(...(shown.length ? caseOf(shown[position]).filter(Boolean) : []));
  showProgress();
}

function showProgress() {
  byId("progress").textContent = `${count(shown.filter(isDecided).length)} of ${count(shown.length)} decided`;
  byId("export").disabled = !decisions.size;
}

// The chosen picture.
function caseOf(entry) {
  const key = (name) => element("kbd", {}, name);
  const marks = [...Object.entries(LABELS), ["u", null]].map(([letter, label]) => {
    const ariaPressed = Boolean(label) && entry.rows.every((row) => labelOf(row) === label);
    return element("button", { ariaPressed, onclick: () => mark(label) }, key(letter), ` ${label ?? "undo"}`);
  });
  return [
    element("h3", {}, ...headline(entry), element("br"), entry.first.reason),
    element("p", { className: "quiet" }, address(entry.first)),
    pictureOf(entry),
    element("div", { id: "marks" }, ...marks),
    element("p", { className: "quiet" }, key("j"), " next  ", key("k"), " previous  ", key("e"), " evidence on or off  ", key("/"), " search"),
    element("dl", { id: "facts" }, ...factsOf(entry.first)),
    entry.uploads > 1 && copiesOf(entry),
  ];
}

function pictureOf({ picture }) {
  if (picture?.image) {
    const evidence = picture.evidence && element("img", { id: "evidence", src: picture.evidence, alt: "Its evidence" });
    return element("div", { id: "picture" }, element("img", { src: picture.image, alt: "The image" }), evidence);
  }
  const absent = pictures.length
    ? `There was room for the first ${count(pictures.length)} pictures only.`
    : "This report holds no images. `forgery-ray report RUN --thumbnails` adds them.";
  return element("p", { className: "quiet" }, picture?.fault ?? absent);
}

function factsOf(row) {
  const limits = ({ review, flag }) => `review ${score(review)}${flag === null ? "" : `, flag ${score(flag)}`}`;
  const facts = [
    ...Object.entries(thresholds).map(([name, at]) => [name, score(row[`${name}_score`]), limits(at)]),
    ["file", `${row.format}, ${row.width} × ${row.height}`],
    ["credentials", row.provenance + (row.declared_ai ? "; the file declares AI generation" : "")],
    ["regions", row.regions.map((box) => `(${box.left}, ${box.top}) to (${box.right}, ${box.bottom})`).join("; ")],
    ["label in the input", row.label],
    ...ownColumns.map((name, n) => [name, row.own[n]]),
  ];
  return facts
    .filter(([, value]) => value)
    .map(([name, value, note]) => {
      const parts = [element("dt", {}, visible(name)), element("dd", {}, visible(value))];
      return element("div", {}, ...parts, note && element("dd", { className: "quiet" }, note));
    });
}

function copiesOf(entry) {
  const copy = (row) => {
    const onchange = (event) => {
      decide(entry, row, event.target.value);
      byId("list").children[position].replaceWith(listItem(entry, position));
      showProgress();
    };
    const options = ["", ...Object.values(LABELS)].map((label) => new Option(label || "undecided", label, false, label === labelOf(row)));
    const kind = row === entry.first ? "shown" : row.sha256 === entry.first.sha256 ? "the same file" : "saved again";
    const about = element("span", { className: "quiet" }, ` ${score(row.forgery_score)}, ${kind}`);
    return element("li", {}, address(row), about, element("select", { ariaLabel: "Decision", onchange }, ...options));
  };
  const list = element("ol");
  const extent = entry.rows.length < entry.uploads ? `the ${count(entry.rows.length)} listed of ` : "all ";
  const summary = element("summary", {}, `A decision applies to ${extent}${count(entry.uploads)} copies`);
  return element("details", { id: "copies", ontoggle: () => list.replaceChildren(...entry.rows.map(copy)) }, summary, list);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape" || (event.key === "Enter" && event.target.id === "search")) {
      event.preventDefault();
      byId("list").focus();
    }
    return;
  }
  const key = event.key.toLowerCase();
  const step = { j: 1, arrowdown: 1, k: -1, arrowup: -1 }[key];
  if (step) select(position + step);
  else if (key === "/") byId("search").focus();
  else if (key === "e") document.body.classList.toggle("plain");
  else if (key !== "u" && !LABELS[key]) return;
  else if (!event.repeat) mark(LABELS[key]); // A held key must not decide what nobody saw.
  event.preventDefault();
});
byId("search").addEventListener("input", filter);
for (const choice of document.querySelectorAll("#controls select")) {
  choice.addEventListener("change", filter);
  choice.addEventListener("change", () => byId("list").focus({ preventScroll: true }));
}
byId("export").addEventListener("click", exportDecisions);
addEventListener("storage", () => {
  loadDecisions();
  select(position);
});
loadDecisions();
filter();

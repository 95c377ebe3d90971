// The queue: a list of pictures, and the chosen file beside it.
const LABELS = { a: "authentic", s: "splice", c: "copy_move", g: "ai_generated", t: "tampered" };
const PAGE = 100;
const undoable = [];
const isDecided = (entry) => entry.files.every(labelOf);
let shown = [], position = 0, chosenFile = null, listed = PAGE;

// A look-alike may be an edited copy, so it takes a decision only when the moderator asks for that.
function mark(label, withLookAlikes) {
  const entry = shown[position];
  if (!entry) return;
  const files = entry.files.filter((file) => file === chosenFile || (withLookAlikes && !labelOf(file)));
  undoable.push({ entry, file: chosenFile, before: files.map(({ sha256 }) => [sha256, decisions.get(sha256)]) });
  files.forEach((file) => decide(entry, file, label));
  if (label) select(position + isDecided(entry));
  else select(position, chosenFile);
}

function undo() {
  const last = undoable.pop();
  if (!last) return;
  last.before.forEach(([sha256, decision]) => store(sha256, decision));
  if (shown.includes(last.entry)) select(shown.indexOf(last.entry), last.file);
  else filter();
}

function filter() {
  const [search, verdicts, detector, state, order] = ["search", "verdict", "detector", "state", "order"].map(
    (id) => byId(id).value,
  );
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (file) => {
    const text = [file.reason, ...copiesOf(file).flatMap(({ uri, own }) => [uri, ...own])].join("\n").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const orders = {
    rank: (one, other) => one.rank - other.rank,
    uploads: (one, other) => other.uploads - one.uploads,
    uri: (one, other) => one.first.uri.localeCompare(other.first.uri),
  };
  shown = entries
    .filter((entry) => verdicts.includes(entry.first.verdict) && (!detector || entry.first.detector === detector))
    .filter((entry) => (!state || isDecided(entry) === (state === "done")) && entry.files.some(matches))
    .sort(orders[order] ?? ((one, other) => (other.first[order] ?? -1) - (one.first[order] ?? -1)));
  listed = PAGE;
  select(0);
}

function select(index, file) {
  position = Math.max(0, Math.min(index, shown.length - 1));
  const entry = shown[position];
  chosenFile = file ?? entry?.files.find((each) => !labelOf(each)) ?? entry?.first;
  listed = Math.max(listed, PAGE * Math.ceil((position + 2) / PAGE));
  const list = byId("list"), items = shown.slice(0, listed).map(listItem), top = list.scrollTop;
  list.replaceChildren(...items);
  if (listed < shown.length) list.append(element("button", { onclick: () => select(listed) }, "Show more"));
  list.scrollTop = top;
  if (entry) { // Not scrollIntoView, which would also move the page.
    const item = items[position].getBoundingClientRect(), frame = list.getBoundingClientRect();
    list.scrollTop += Math.min(item.top - frame.top, Math.max(item.bottom - frame.bottom, 0));
  } else list.append(quiet("Nothing matches."));
  byId("case").replaceChildren(...(entry ? caseOf(entry, chosenFile).filter(Boolean) : []));
  byId("progress").textContent = `${count(shown.filter(isDecided).length)} of ${count(shown.length)} decided`;
  byId("export").disabled = byId("forget").disabled = !decisions.size;
}

function headline(files) {
  const uploads = files.reduce((sum, file) => sum + file.uploads, 0), labels = new Set(files.map(labelOf));
  return [
    element("b", { className: files[0].verdict }, files[0].verdict),
    ` ${score(files[0].forgery_score)}`,
    uploads > 1 && tag(`${count(uploads)} uploads${files.length > 1 ? `, ${count(files.length)} different files` : ""}`),
    ...[...labels].map((label) => (label ? tag(label, "decision") : labels.size > 1 && tag("some undecided"))),
  ];
}

function listRow(files, isChosen, onclick, ...more) {
  const image = pictures[files[0].sha256]?.image;
  const lines = [element("p", {}, ...headline(files)), element("p", { className: "address" }, address(files[0]))];
  const properties = { className: "entry", role: "option", ariaSelected: isChosen, onclick };
  return element("div", properties, image && element("img", { src: image, alt: "" }), element("div", {}, ...lines, ...more));
}

const listItem = (entry, index) => listRow(entry.files, index === position, () => select(index), quiet(entry.first.reason));

function caseOf(entry, file) {
  const marks = [...Object.entries(LABELS), ["x", null]].map(([letter, label]) => {
    const properties = { ariaPressed: labelOf(file) === label, onclick: (event) => mark(label, event.shiftKey) };
    return element("button", properties, key(letter), ` ${label ?? "clear"}`);
  });
  const others = entry.files.length - 1;
  return [
    element("h3", {}, ...headline([file]), element("br"), file.reason),
    quiet(address(file)),
    pictureOf(file),
    element("div", { id: "marks" }, ...marks),
    quiet(key("j"), " next ", key("k"), " previous ", key("u"), " undo ", key("e"), " evidence on or off ", key("/"), " search"),
    others && element("p", { id: "alike" }, `Other files that look the same: ${count(others)}. A small edit could be among them. `,
      "Hold ", key("Shift"), " to decide them all at once."),
    element("dl", { id: "facts" }, ...factsOf(file)),
    others && element("div", { id: "files" }, ...entry.files.map((each) => listRow([each], each === file, () => select(position, each)))),
    file.uploads > 1 && uploadsOf(file),
  ];
}

function pictureOf(file) {
  const picture = pictures[file.sha256], room = Object.keys(pictures).length;
  if (picture?.image) {
    const evidence = picture.evidence && element("img", { id: "evidence", src: picture.evidence, alt: "Its evidence" });
    return element("div", { id: "picture" }, element("img", { src: picture.image, alt: "The image" }), evidence);
  }
  const absent = room
    ? `There was room for ${count(room)} pictures only.`
    : "This report holds no images. “forgery-ray report RUN --thumbnails” adds them.";
  return quiet(picture?.fault ?? absent);
}

function factsOf(file) {
  const limits = ({ review, flag }) => `review ${score(review)}${flag === null ? "" : `, flag ${score(flag)}`}`;
  const facts = [
    ...Object.entries(thresholds).map(([name, at]) => [name, score(file[`${name}_score`]), limits(at)]),
    ["file", `${file.format}, ${file.width} × ${file.height}`],
    ["credentials", file.provenance, file.declared_ai && "The file declares AI generation"],
    ["regions", file.regions?.map((box) => `(${box.left}, ${box.top}) to (${box.right}, ${box.bottom})`).join("; ")],
    ["label in the input", file.label],
    ...ownColumns.map((name, n) => [name, file.own[n]]),
  ];
  return facts
    .filter(([, value]) => value)
    .map(([name, value, note]) => {
      const parts = [element("dt", {}, visible(name)), element("dd", {}, visible(value))];
      return element("div", {}, ...parts, note && element("dd", { className: "quiet" }, note));
    });
}

function uploadsOf(file) {
  const copies = copiesOf(file), extent = copies.length < file.uploads ? `, of which ${count(copies.length)} are listed` : "";
  const summary = element("summary", {}, `${count(file.uploads)} uploads of this very file${extent}`);
  return element("details", {}, summary, element("ol", {}, ...copies.map((copy) => element("li", {}, address(copy)))));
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
  const pressed = event.key.toLowerCase();
  const step = { j: 1, arrowdown: 1, k: -1, arrowup: -1 }[pressed];
  if (step) select(position + step);
  else if (pressed === "/") byId("search").focus();
  else if (pressed === "e") document.body.classList.toggle("plain");
  else if (pressed === "u") undo();
  else if (pressed !== "x" && !LABELS[pressed]) return;
  else if (!event.repeat) mark(LABELS[pressed], event.shiftKey); // A held key must not decide what nobody saw.
  event.preventDefault();
});
byId("search").addEventListener("input", filter);
for (const choice of document.querySelectorAll("#controls select")) {
  choice.addEventListener("change", filter);
  choice.addEventListener("change", () => byId("list").focus({ preventScroll: true }));
}
byId("export").addEventListener("click", exportDecisions);
byId("forget").addEventListener("click", () => {
  if (!confirm("Remove this run's decisions from the browser? Export them first.")) return;
  [...decisions.keys()].forEach((sha256) => store(sha256, null));
  filter();
});
addEventListener("storage", (event) => {
  loadDecision(event.key, event.newValue);
  select(position, chosenFile);
});
filter();

// A decision is about a file's content. Each is stored alone, so that two tabs lose none.
const STORE = `forgery-ray 1 ${JSON.stringify(run)} `;
const decisions = new Map();
const copiesOf = (file) => file.copies ?? [file];
const labelOf = (file) => decisions.get(file.sha256)?.label;

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    byId("unsaved").hidden = false;
  }
}

function loadDecision(key, stored) {
  if (!key?.startsWith(STORE)) return;
  if (stored) decisions.set(key.slice(STORE.length), JSON.parse(stored));
  else decisions.delete(key.slice(STORE.length));
}

function store(sha256, decision) {
  const [key, stored] = [STORE + sha256, decision && JSON.stringify(decision)];
  loadDecision(key, stored);
  withStorage((storage) => (stored ? storage.setItem(key, stored) : storage.removeItem(key)));
}

// It holds all that its export needs, because a later report's queue may not have the file.
function decide(entry, file, label) {
  const copies = copiesOf(file).map(({ uri, own }) => [uri, ...own]);
  store(file.sha256, label && { label, group: entry.first.sha256.slice(0, 16), columns: ownColumns, copies });
}

function exportDecisions() {
  const now = Map.groupBy(
    entries.flatMap((entry) => entry.files.flatMap((file) => copiesOf(file).map(({ uri }) => [uri, file.sha256]))),
    ([uri]) => uri,
  );
  const isReplaced = (uri, sha256) => now.get(uri)?.every((pair) => pair[1] !== sha256);
  const records = [...decisions].flatMap(([sha256, { label, group, columns, copies }]) =>
    copies
      .filter(([uri]) => !isReplaced(uri, sha256))
      .map(([uri, ...cells]) => {
        const own = new Map(columns.map((name, n) => [name, cells[n]]));
        // Look-alikes share a group, so that training keeps them on one side of its split.
        const ours = { uri, label, group: own.get("group") || group, sha256, [queueColumn]: run };
        return new Map([...own, ...Object.entries(ours)]);
      }),
  );
  const names = [...new Set(["uri", "label", "group", queueColumn, "sha256", ...records.flatMap((each) => [...each.keys()])])];
  // A spreadsheet runs a cell that starts like a formula, even in quotes, and may split at `;` or a tab.
  // The address must stay as it is. It starts with no formula, and the quotes of a line's first cell hold.
  const inert = (text) => text.replace(/(^|[;\t\r\n])([\s"]*[=+@-])/g, "$1'$2");
  const cell = (value, n) => `"${(n ? inert(value ?? "") : value).replaceAll('"', '""')}"`;
  const lines = [names, ...records.map((record) => names.map((name) => record.get(name)))];
  const csv = new Blob(["\ufeff", ...lines.map((line) => `${line.map(cell).join(",")}\r\n`)], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(csv), download: "decisions.csv" }).click();
}

withStorage((storage) => Object.keys(storage).forEach((key) => loadDecision(key, storage.getItem(key))));

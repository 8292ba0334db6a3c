// The verdicts: kept in the browser, and written to and read from decisions.csv.
// A line holds the cells of that file. Text is {text, guarded}; a guarded one gets an apostrophe in its cell.
const data = JSON.parse(document.getElementById("data").textContent);
const cellOf = (value) => (value ? (value.guarded ? "'" : "") + value.text : "");
const keyOf = (row) => `row ${row.row}`;

function lineOf(row, verdict, label) {
  return {
    row: row.row,
    id: cellOf(row.id),
    verdict,
    label: verdict === "relabel" ? cellOf(data.classes[label]) : "",
    given_label: cellOf(data.classes[row.given]),
    n_rows: data.nRows,
  };
}

// A spreadsheet or a person may have taken the apostrophe off.
function byCell(entries) {
  const found = new Map();
  for (const [value, entry] of entries) {
    for (const cell of new Set([value.text, cellOf(value)])) found.set(cell, [...(found.get(cell) ?? []), entry]);
  }
  return found;
}
const knownRows = new Map([...data.earlier, ...data.sample, ...data.flagged].map((row) => [row.row, row]));
const rowsById = byCell([...knownRows.values()].filter((row) => row.id).map((row) => [row.id, row]));
const idsRepeat = [...rowsById.values()].some((rows) => rows.length > 1);
const classesByCell = byCell(Object.entries(data.classes).map(([index, name]) => [name, Number(index)]));
const knowsAllClasses = Object.keys(data.classes).length === data.nClasses;
const classOf = (cell) => (classesByCell.get(cell) ?? classesByCell.get(cell.trim().replace(/^(-?\d+)[.,]0$/, "$1")))?.[0];
// With no size of its data, an audit lets such a line pass although its row is gone.
const droppedLine = (id) => ({ row: "", id: cellOf(id), verdict: "drop", label: "", given_label: "", n_rows: "0" });
const keyOfUnlisted = (line) => `unlisted ${line.row} ${line.id}`;

const verdicts = {
  audited: new Map([
    ...data.droppedIds.map(droppedLine).map((line) => [keyOfUnlisted(line), line]),
    ...data.earlier.map((row) => [keyOf(row), lineOf(row, row.verdict, row.label)]),
  ]),
  changes: {}, // by key; null takes a verdict back
  history: [],
  isStored: true,

  get(key) {
    return key in this.changes ? this.changes[key] : (this.audited.get(key) ?? null);
  },
  lines() {
    return [...new Set([...this.audited.keys(), ...Object.keys(this.changes)])].map((key) => this.get(key)).filter(Boolean);
  },
  // Before each change too, as another tab may have the same report open.
  restore() {
    try {
      if (this.isStored) this.changes = JSON.parse(localStorage.getItem(data.storageKey) ?? "{}");
    } catch {
      this.isStored = false;
    }
  },
  write(lines) {
    Object.assign(this.changes, lines);
    try {
      localStorage.setItem(data.storageKey, JSON.stringify(this.changes));
    } catch {
      this.isStored = false;
    }
  },
  set(lines) {
    this.restore();
    this.history.push(Object.fromEntries(Object.keys(lines).map((key) => [key, this.get(key)])));
    this.write(lines);
  },
  undo() {
    const before = this.history.pop() ?? {};
    this.restore();
    this.write(before);
    return Object.keys(before);
  },
};

function csvOf(lines) {
  // Lines that were loaded and are about other rows have not been through Python's guard.
  const guarded = (cell) => (/^[=+\-@\t\r]/.test(cell) && !/^-\d+$/.test(cell) ? `'${cell}` : cell);
  const quoted = (cell) => (/[",;\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const columns = data.columns.filter((name) => name !== "id" || lines.some((line) => line.id));
  const rows = [columns, ...lines.map((line) => columns.map((name) => quoted(guarded(line[name]))))];
  return "\ufeff" + rows.map((cells) => cells.join(",") + "\r\n").join("");
}

function parseCsv(text) {
  text = text.replace(/^sep=.\r?\n/i, "");
  const delimiter = text.match(/[,;\t|]/)?.[0] ?? ",";
  const field = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${delimiter}\\r\\n]*))([${delimiter}]|\\r\\n|\\r|\\n|$)`, "y");
  const rows = [[]];
  while (field.lastIndex < text.length) {
    const [, inQuotes, bare, end] = field.exec(text);
    rows.at(-1).push(inQuotes?.replaceAll('""', '"') ?? bare);
    if (end !== delimiter) rows.push([]);
  }
  return rows;
}

function rowOfLine(line, where) {
  const isSameData = !line.n_rows || line.n_rows === data.nRows;
  if (line.id && data.hasIds) {
    const rows = rowsById.get(line.id) ?? [];
    const row = rows.find((each) => each.row === line.row) ?? (idsRepeat && line.row ? undefined : rows[0]);
    const isOutdated = row && line.verdict === "keep" && (classOf(line.given_label) ?? row.given) !== row.given;
    return isOutdated ? undefined : row;
  }
  if (!line.row) throw new Error(`${where} has no row number${data.hasIds ? " or id" : ""}.`);
  const row = knownRows.get(line.row);
  const hasOtherLabel = row && line.given_label && ![line.given_label, line.label].map(classOf).includes(row.given);
  if (!isSameData || hasOtherLabel) throw new Error(`${where} is about row ${line.row} of another input.`);
  return row;
}

// By key. Lines about rows that this page does not list are kept as they are, so that a download loses none.
function linesIn(text) {
  if (text.includes("\ufffd")) throw new Error("It is not UTF-8. In a spreadsheet, save it as CSV UTF-8.");
  const [header, ...rows] = parseCsv(text);
  const headings = header.map((heading) => heading.trim().toLowerCase());
  if (!headings.includes("verdict")) throw new Error("It has no column named verdict.");
  const lines = {};
  rows.forEach((cells, index) => {
    const line = Object.fromEntries(data.columns.map((name) => [name, cells[headings.indexOf(name)] ?? ""]));
    const where = `Line ${index + 2}`;
    for (const name of ["row", "verdict", "n_rows"]) line[name] = line[name].trim().toLowerCase().replace(/[.,]00?$/, "");
    if (!line.verdict) return;
    if (!["keep", "relabel", "drop"].includes(line.verdict)) throw new Error(`${where} has the verdict "${line.verdict}".`);
    const row = rowOfLine(line, where);
    const label = classOf(line.label);
    if ((row || knowsAllClasses) && line.verdict === "relabel" && label === undefined) {
      throw new Error(`${where} has the label "${line.label}", which is not a class.`);
    }
    const key = row ? keyOf(row) : keyOfUnlisted(line);
    const read = row ? lineOf(row, line.verdict, label) : line;
    if (key in lines && (lines[key].verdict !== read.verdict || lines[key].label !== read.label)) {
      throw new Error(`${where} conflicts with an earlier one.`);
    }
    lines[key] = read;
  });
  return lines;
}

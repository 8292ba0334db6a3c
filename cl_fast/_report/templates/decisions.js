// The verdicts: kept in the browser, and written to and read from decisions.csv. A line holds the cells of that file.
// No line is ever rewritten here. Python matches lines with rows, and `data.standing` has what it found; the page only
// shows the lines that are added later beside those.
const data = JSON.parse(document.getElementById("data").textContent);
const atRisk = new RegExp(data.atRisk, "i");
const safeNumber = new RegExp(data.safeNumber);
const guarded = (text) => (atRisk.test(text) && !safeNumber.test(text) ? `'${text}` : text);
const unguarded = (cell) => (cell.startsWith("'") && atRisk.test(cell.slice(1)) ? cell.slice(1) : cell);

const classesByName = new Map(Object.entries(data.classes).map(([index, name]) => [name, Number(index)]));
const classNamed = (text) => classesByName.get(text) ?? classesByName.get(text.trim().replace(/^(-?\d+)[.,]0$/, "$1"));
const classOf = (cell) => classNamed(unguarded(cell));
const cellsOf = (line) => data.columns.map((name) => line[name] ?? "");
const carried = new Set(data.carried.map((cells) => JSON.stringify(cells)));

// The keys under which the browser keeps the last line that was given here on a row, and a line from a file.
const keyOf = (row) => `row ${row.row}`;
const keyOfLoaded = (line) => `loaded ${JSON.stringify(cellsOf(line))}`;
const isOwn = (key) => key.startsWith("row ");

function stored(key, fallback) {
  try {
    return localStorage.getItem(key) ?? fallback;
  } catch {
    verdicts.isStored = false;
    return fallback;
  }
}

function store(key, text) {
  try {
    localStorage.setItem(key, text);
  } catch {
    verdicts.isStored = false;
  }
}

const reviewer = {
  typed: "",
  // So that two people who leave the name empty are not taken for one who changed their mind.
  anonymous: `reviewer_${Math.random().toString(36).slice(2, 8)}`,

  get name() {
    return this.typed.trim() || this.anonymous;
  },
  restore() {
    this.typed = stored("cl_fast reviewer", this.typed);
    this.anonymous = stored("cl_fast anonymous", this.anonymous);
    store("cl_fast anonymous", this.anonymous);
  },
  rename(name) {
    this.typed = name;
    store("cl_fast reviewer", name);
  },
};

// What a line says of a row: who gave it, and the right class or null for drop. Undefined if it is about another label.
function opinionOf(line, row) {
  const seen = line.given_label ? classOf(line.given_label) : row.given;
  const label = { keep: seen, relabel: classOf(line.label), drop: null }[line.verdict];
  if (label === undefined || (seen !== row.given && label !== row.given)) return undefined;
  return { reviewer: unguarded(line.reviewer ?? ""), label, settles: Boolean(line.settles) };
}

const subjectOfLine = (line) => (data.hasIds && line.id ? `id ${unguarded(line.id)}` : `row ${unguarded(line.row)}`);

const verdicts = {
  changes: {}, // by key; null takes a line back
  loaded: new Map(), // the lines from files, by the id or row that they name, oldest first
  history: [],
  isStored: true,

  index() {
    const lines = Object.entries(this.changes).filter(([key, line]) => line && !isOwn(key));
    lines.sort(([, one], [, other]) => (one.time ?? "").localeCompare(other.time ?? ""));
    this.loaded = new Map();
    for (const [, line] of lines) {
      if (!this.loaded.has(subjectOfLine(line))) this.loaded.set(subjectOfLine(line), []);
      this.loaded.get(subjectOfLine(line)).push(line);
    }
  },
  // Before each change too, as another tab may have the same report open.
  restore() {
    if (this.isStored) this.changes = JSON.parse(stored(data.storageKey, JSON.stringify(this.changes)));
    this.index();
  },
  write(lines) {
    Object.assign(this.changes, lines);
    this.index();
    store(data.storageKey, JSON.stringify(this.changes));
  },
  set(lines) {
    this.restore();
    this.history.push(Object.fromEntries(Object.keys(lines).map((key) => [key, this.changes[key] ?? null])));
    this.write(lines);
  },
  undo() {
    const before = this.history.pop() ?? {};
    this.restore();
    this.write(before);
    return Object.keys(before);
  },

  // The opinions that hold on a row. A later one replaces the same reviewer's, and one that settles replaces all.
  opinionsOn(row) {
    const own = this.changes[keyOf(row)];
    const lines = [`id ${row.id}`, `row ${row.row}`].flatMap((subject) => this.loaded.get(subject) ?? []);
    const isLater = (line) => Boolean(own?.time) && line.time > own.time;
    const ordered = [...lines.filter((line) => !isLater(line)), ...(own ? [own] : []), ...lines.filter(isLater)];
    let opinions = data.standing[row.row] ?? [];
    for (const opinion of ordered.map((line) => opinionOf(line, row)).filter(Boolean)) {
      const isReplaced = (earlier) => opinion.settles || (opinion.reviewer && earlier.reviewer === opinion.reviewer);
      opinions = [...opinions.filter((earlier) => !isReplaced(earlier)), opinion];
    }
    return opinions;
  },
  isDisputed(row) {
    return new Set(this.opinionsOn(row).map((opinion) => opinion.label)).size > 1;
  },
  give(row, verdict, label) {
    this.restore();
    const line = {
      row: guarded(row.row),
      id: guarded(row.id),
      verdict,
      label: verdict === "relabel" ? guarded(data.classes[label]) : "",
      given_label: guarded(data.classes[row.given] ?? ""),
      n_rows: data.nRows,
      reviewer: guarded(reviewer.name),
      time: guarded(new Date().toISOString()),
      checksum: guarded(row.checksum),
    };
    // The last verdict on this row may be from someone else who used this browser. It then stays, as if it were loaded.
    const earlier = this.changes[keyOf(row)];
    const isAnothers = Boolean(earlier) && earlier.reviewer !== line.reviewer;
    line.settles = this.isDisputed(row) || (earlier?.settles && !isAnothers) ? "yes" : "";
    this.set({ ...(isAnothers ? { [keyOfLoaded(earlier)]: earlier } : {}), [keyOf(row)]: line });
  },
  // The cells of every line: those that the audit was given, those that were loaded, and those that were given here.
  table() {
    const lines = Object.values(this.changes).filter(Boolean).map(cellsOf);
    return [...data.carried, ...[...new Set(lines.map((cells) => JSON.stringify(cells)))].map((text) => JSON.parse(text))];
  },
};

function csvOf(table) {
  const quoted = (cell) => (/[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return "\ufeff" + [data.columns, ...table].map((cells) => cells.map(quoted).join(",") + "\r\n").join("");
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

// A checksum has a part for the names of the shown columns, and one for their values.
const checksums = new Map([...data.flagged, ...data.sample, ...data.disputed].map((row) => [row.row, row.checksum]));
function isOtherExample(line) {
  const then = unguarded(line.checksum);
  const now = checksums.get(unguarded(line.row)) ?? "";
  return then.split("_")[0] === now.split("_")[0] && then !== now;
}

// The lines of a file, by key, without those that the audit was given.
function linesIn(text) {
  if (text.includes("\ufffd")) throw new Error("It is not UTF-8. In a spreadsheet, save it as CSV UTF-8.");
  const [header, ...rows] = parseCsv(text);
  const headings = header.map((heading) => heading.trim().toLowerCase());
  if (!headings.includes("verdict") && !headings.includes("label")) throw new Error("It has no column named verdict or label.");
  // The CSV of the issues can have the data's own columns under these names, and Python tells them apart.
  if (headings.includes("given_prob")) throw new Error("Pass a CSV of the issues to cl-fast report --decisions.");
  const lines = {};
  rows.forEach((cells, index) => {
    const where = `Line ${index + 2}`;
    const line = Object.fromEntries(data.columns.map((name) => [name, unguarded(cells[headings.indexOf(name)] ?? "")]));
    for (const name of ["row", "n_rows"]) line[name] = line[name].trim().replace(/[.,]00?$/, "");
    line.verdict = line.verdict.trim().toLowerCase() || (line.label.trim() && "relabel");
    line.settles = /^(yes|true|1)$/i.test(line.settles.trim()) ? "yes" : "";
    if (!line.verdict) return;
    if (!["keep", "relabel", "drop"].includes(line.verdict)) throw new Error(`${where} has the verdict "${line.verdict}".`);
    if (line.verdict === "relabel" && !line.label.trim()) throw new Error(`${where} says relabel, and has no label.`);
    const isById = data.hasIds && line.id;
    if (!isById && !line.row) throw new Error(`${where} has no row number${data.hasIds ? " or id" : ""}.`);
    for (const name of data.columns) line[name] = guarded(line[name]);
    if (carried.has(JSON.stringify(cellsOf(line)))) return;
    if (!isById && isOtherExample(line)) throw new Error(`${where} is about another example than row ${line.row} is now.`);
    if (!isById && line.n_rows && line.n_rows !== data.nRows) throw new Error(`${where} is about row ${line.row} of another input.`);
    lines[keyOfLoaded(line)] = line;
  });
  return lines;
}

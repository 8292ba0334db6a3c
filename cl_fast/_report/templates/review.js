// The list of rows, and what the mouse and the keys do. Users' text is only ever set as textContent.
const byId = (id) => document.getElementById(id);
const nameOf = (index) => data.classes[index] ?? "none";
const LONGEST_NAME = 120;
const clipped = (text) => (text.length > LONGEST_NAME ? `${text.slice(0, 40)}…${text.slice(-80)}` : text);
const shortNameOf = (index) => clipped(nameOf(index));
const withCommas = (number) => number.toLocaleString("en");
const TABS = ["flagged", "sample", "disputed"];
// A row can be in several lists. Its record among the flagged rows says most, so that one is kept.
const listedByNumber = new Map([...data.disputed, ...data.sample, ...data.flagged].map((row) => [row.row, row]));
const disputedRows = () => [...listedByNumber.values()].filter((row) => verdicts.isDisputed(row));
const isDone = (item) => !["", "disputed"].includes(item.element.dataset.verdict);
let tab = "flagged";
let items = []; // the rows of the open tab, each as {row, element, state, buttons}
let current = null; // the item that the keys act on
let isDownloaded = true;

// Append a new element, and return it.
function add(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  if (text !== undefined) element.textContent = text;
  return element;
}

function addLabel(parent, caption, className, index, probability) {
  const line = add(parent, "div", "label");
  add(line, "span", "caption", caption);
  add(line, "bdi", className, shortNameOf(index));
  if (probability !== undefined) add(line, "span", "caption", ` ${(100 * probability).toFixed(1)}%`);
}

// Append a row's picture, text, labels and buttons to the list, and return its item.
function itemOf(row, list) {
  const element = add(list, "article", "item");
  const content = add(element, "div", "content");
  if (row.picture) Object.assign(add(content, "img", "picture"), { src: row.picture, alt: row.id });
  for (const [name, text] of row.shown) {
    const line = add(content, "div", "text");
    if (row.shown.length > 1) add(line, "span", "caption", `${name} `);
    add(line, "bdi", "", text);
  }
  const place = add(content, "div", "place");
  if (row.id) add(place, "bdi", "id", clipped(row.id));
  const score = row.score === undefined ? "" : `, score ${row.score.toFixed(4)}`;
  add(place, "span", "", ` row ${row.row}${score}`);

  const labels = add(element, "div", "labels");
  addLabel(labels, "Given ", "given", row.given, row.givenProb);
  if (row.suggested !== undefined) addLabel(labels, "Suggested ", "suggested", row.suggested, row.suggestedProb);

  const actions = add(element, "div", "actions");
  const captions = { keep: "Keep", relabel: "Relabel", other: "Other…", drop: "Drop" };
  if (row.suggested === undefined) delete captions.other; // Relabel then asks for the label
  const buttons = Object.entries(captions).map(([action, caption]) => add(actions, "button", action, caption));
  const item = { row, element, buttons, state: add(actions, "div", "state") };
  element.onclick = (event) => {
    select(item, { scrolls: false });
    if (buttons.includes(event.target)) act(event.target.className);
  };
  return item;
}

function verdictOf(opinion, row) {
  if (opinion.label === null) return "drop";
  return opinion.label === row.given ? "keep" : "relabel";
}

// Return who said what of a disputed row, as in "Ann: drop".
function describeOpinion(opinion, row) {
  const verdict = verdictOf(opinion, row);
  const said = verdict === "relabel" ? shortNameOf(opinion.label) : verdict;
  return `${clipped(opinion.reviewer) || "Unnamed"}: ${said}`;
}

// Show on an item what the verdicts on its row come to.
function paint(item) {
  const opinions = verdicts.opinionsOn(item.row);
  let verdict = "";
  let state = "";
  if (verdicts.isDisputed(item.row)) {
    verdict = "disputed";
    state = `Disputed. ${opinions.map((opinion) => describeOpinion(opinion, item.row)).join("; ")}`;
  } else if (opinions.length) {
    verdict = verdictOf(opinions[0], item.row);
    if (verdict === "relabel") state = `Now ${shortNameOf(opinions[0].label)}`;
  }
  item.element.dataset.verdict = verdict;
  item.state.textContent = state;
  for (const button of item.buttons) button.setAttribute("aria-pressed", button.className === verdict);
}

// Show a message above the list, or hide it if the text is empty.
function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: !text });
}

// Paint the changed items, and bring the counts and buttons up to date.
function refresh(changed = items) {
  changed.forEach(paint);
  const done = items.filter(isDone).length;
  Object.assign(byId("progress"), { max: Math.max(items.length, 1), value: done });
  byId("count").textContent = `${withCommas(done)} of ${withCommas(items.length)} reviewed`;
  const nDisputed = disputedRows().length;
  byId("tab-disputed").hidden = !nDisputed && tab !== "disputed";
  byId("tab-disputed").textContent = `Disputed (${withCommas(nDisputed)})`;
  byId("undo").disabled = !verdicts.history.length;
  if (!verdicts.isStored) say("This browser cannot keep the verdicts. Download them before you leave the page.");
}

function select(item, { scrolls = true } = {}) {
  current?.element.classList.remove("current");
  current = item ?? null;
  current?.element.classList.add("current");
  if (scrolls) current?.element.scrollIntoView({ block: "nearest" });
}

const visible = () => items.filter((item) => !item.element.hidden);
const firstOpen = () => visible().find((item) => !isDone(item)) ?? visible()[0];

function move(step) {
  const listed = visible();
  select(listed[listed.indexOf(current) + step] ?? current);
}

// Record a verdict on the current row, and go on to the next.
function giveVerdict(verdict, label) {
  const wasDisputed = verdicts.isDisputed(current.row);
  verdicts.give(current.row, label === current.row.given ? "keep" : verdict, label);
  isDownloaded = false;
  refresh([current]);
  if (wasDisputed || !verdicts.isDisputed(current.row)) move(1); // a new dispute stays in view
}

function pickLabel() {
  const options = byId("labels");
  if (!options.children.length) {
    for (const name of Object.values(data.classes)) add(options, "option", "").value = name;
  }
  byId("label").value = "";
  byId("label").setCustomValidity("");
  byId("picker").showModal();
}

// Return the class that has this name, or else the only one whose name contains it. Undefined if there is none.
function typedClass(typed) {
  const named = classNamed(typed);
  if (named !== undefined) return named;
  const having = Object.keys(data.classes).filter((index) => nameOf(index).toLowerCase().includes(typed.toLowerCase()));
  return having.length === 1 ? Number(having[0]) : undefined;
}

// Return the label that Relabel gives without asking: the suggested one, or the other of two. Otherwise undefined.
function obviousLabel(row) {
  if (row.suggested !== undefined) return row.suggested;
  if (data.nClasses !== 2) return undefined;
  return Object.keys(data.classes).map(Number).find((index) => index !== row.given);
}

// Do what a button or its key asks for: "keep", "drop", "relabel" or "other".
function act(action) {
  if (!current) return;
  if (action === "keep" || action === "drop") {
    giveVerdict(action);
    return;
  }
  const label = obviousLabel(current.row);
  if (action === "other" || label === undefined) pickLabel();
  else giveVerdict("relabel", label);
}

function undo() {
  const keys = verdicts.undo();
  if (keys.length) isDownloaded = false;
  refresh();
  const item = visible().find((each) => keys.includes(keyOf(each.row)));
  if (item) select(item);
  if (item || !keys.length) say("");
  else if (keys.some(isOwn)) say("Undid a verdict on a row that is not listed here.");
  else say("Undid the loading.");
}

const pairOf = (row) => `${row.given} ${row.suggested}`;

// Fill a menu with the values that the flagged rows have, commonest first. Its choice stays if that is among them.
function fillOptions(id, valueOf, captionOf) {
  const groups = new Map();
  for (const row of data.flagged) {
    const value = String(valueOf(row));
    if (!groups.has(value)) groups.set(value, { value, caption: captionOf(row), count: 0 });
    groups.get(value).count += 1;
  }
  const menu = byId(id);
  const chosen = menu.value;
  menu.replaceChildren(new Option("all", ""));
  for (const { value, caption, count } of [...groups.values()].sort((one, other) => other.count - one.count)) {
    menu.add(new Option(`${caption} (${count})`, value, false, value === chosen));
  }
}

// Hide the flagged rows that do not have the chosen class or pair.
function applyFilters() {
  const role = byId("role").value;
  fillOptions("filter", (row) => row[role], (row) => shortNameOf(row[role]));
  const label = byId("filter").value;
  const pair = byId("pair").value;
  for (const { row, element } of items) {
    const hasLabel = label === "" || String(row[role]) === label;
    const hasPair = pair === "" || pairOf(row) === pair;
    element.hidden = tab === "flagged" && !(hasLabel && hasPair);
  }
  byId("shown").textContent = withCommas(visible().length);
  select(firstOpen());
}

function openTab(name) {
  tab = name;
  for (const each of TABS) byId(`tab-${each}`).setAttribute("aria-selected", each === name);
  byId("filters").hidden = name !== "flagged";
  byId("blind").hidden = name !== "sample";
  byId("settling").hidden = name !== "disputed";
  const list = document.createDocumentFragment();
  const rows = name === "disputed" ? disputedRows() : data[name];
  items = rows.map((row) => itemOf(row, list));
  if (!items.length) add(list, "p", "empty", name === "disputed" ? "No row is disputed." : "No row was flagged.");
  byId("rows").replaceChildren(list);
  refresh();
  applyFilters();
}

function download() {
  verdicts.restore();
  const url = URL.createObjectURL(new Blob([csvOf(verdicts.table())], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href: url, download: "decisions.csv" }).click();
  isDownloaded = true;
}

async function load(file) {
  try {
    const lines = linesIn(await file.text());
    verdicts.set(lines);
    const hint = disputedRows().length ? " Rows on which reviewers differ are under Disputed." : "";
    say(`Loaded ${Object.keys(lines).length} verdicts from ${file.name}.${hint}`);
  } catch (error) {
    say(`${file.name} was not loaded. ${error.message}`);
  }
  byId("file").value = "";
  refresh();
}

const KEYS = {
  k: () => act("keep"),
  r: () => act("relabel"),
  o: () => act("other"),
  d: () => act("drop"),
  u: undo,
  arrowdown: () => move(1),
  arrowright: () => move(1),
  arrowup: () => move(-1),
  arrowleft: () => move(-1),
};

// Return what a key press does, or undefined if it is left to the browser.
function shortcutFor(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey ? undo : undefined;
  if (event.altKey || !Object.hasOwn(KEYS, key)) return undefined;
  return KEYS[key];
}

// Take the focus from a menu or a field, so that the keys give verdicts again.
const focusRows = () => byId("rows").focus({ preventScroll: true });

// Read the reviewer's name and the verdicts that the browser keeps.
function restoreReview() {
  reviewer.restore();
  byId("reviewer").value = reviewer.typed;
  verdicts.restore();
}

document.onkeydown = (event) => {
  const shortcut = shortcutFor(event);
  const isInView = byId("rows").getBoundingClientRect().bottom > 0;
  if (!shortcut || !isInView || byId("picker").open || event.target.matches("select, #reviewer")) return;
  event.preventDefault();
  shortcut();
};
byId("label").oninput = () => {
  const isClass = typedClass(byId("label").value) !== undefined;
  byId("label").setCustomValidity(isClass ? "" : "Choose a class of the list.");
};
byId("picker").onsubmit = () => giveVerdict("relabel", typedClass(byId("label").value));
for (const id of ["filter", "role", "pair"]) {
  byId(id).onchange = () => {
    if (id === "filter") byId("pair").value = "";
    if (id === "pair") byId("filter").value = "";
    applyFilters();
    focusRows();
  };
}
for (const each of TABS) byId(`tab-${each}`).onclick = () => openTab(each);
byId("reviewer").oninput = () => reviewer.rename(byId("reviewer").value);
byId("reviewer").onchange = focusRows;
byId("undo").onclick = undo;
byId("download").onclick = download;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = (event) => {
  const [file] = event.target.files;
  if (file) load(file);
};
window.onstorage = () => {
  restoreReview();
  refresh();
};
// Any value but undefined makes the browser ask before the page is left.
window.onbeforeunload = () => (verdicts.isStored || isDownloaded ? undefined : true);

restoreReview();
fillOptions("pair", pairOf, (row) => `${shortNameOf(row.given)} → ${shortNameOf(row.suggested)}`);
const hasOnlySample = !data.flagged.length && data.sample.length > 0;
openTab(hasOnlySample ? "sample" : "flagged");

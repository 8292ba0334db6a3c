// The list of rows, and what the mouse and the keys do. Users' text is only ever set as textContent.
const byId = (id) => document.getElementById(id);
const nameOf = (index) => data.classes[index] ?? "none";
const LONGEST_NAME = 120;
const clipped = (text) => (text.length > LONGEST_NAME ? `${text.slice(0, 40)}…${text.slice(-80)}` : text);
const TABS = ["flagged", "sample", "disputed"];
const listedRows = [...new Map([...data.disputed, ...data.sample, ...data.flagged].map((row) => [row.row, row])).values()];
const disputedRows = () => listedRows.filter((row) => verdicts.isDisputed(row));
const isDone = (item) => !["", "disputed"].includes(item.element.dataset.verdict);
let tab = "flagged";
let items = []; // of the open tab: {row, element, state, buttons}
let current = null;
let isDownloaded = true;

function add(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  if (text !== undefined) element.textContent = text;
  return element;
}

function addLabel(parent, caption, className, index, probability) {
  const line = add(parent, "div", "label");
  add(line, "span", "caption", caption);
  add(line, "bdi", className, clipped(nameOf(index)));
  if (probability !== undefined) add(line, "span", "caption", ` ${(100 * probability).toFixed(1)}%`);
}

function itemOf(row, list) {
  const element = add(list, "article", "item");
  const content = add(element, "div", "content");
  if (row.picture) Object.assign(add(content, "img", "picture"), { src: row.picture, alt: row.id });
  const shown = row.shown;
  for (const [name, text] of shown) {
    const line = add(content, "div", "text");
    if (shown.length > 1) add(line, "span", "caption", `${name} `);
    add(line, "bdi", "", text);
  }
  const place = add(content, "div", "place");
  if (row.id) add(place, "bdi", "id", clipped(row.id));
  add(place, "span", "", ` row ${row.row}${row.score === undefined ? "" : `, score ${row.score.toFixed(4)}`}`);

  const labels = add(element, "div", "labels");
  addLabel(labels, "Given ", "given", row.given, row.givenProb);
  if (row.suggested !== undefined) addLabel(labels, "Suggested ", "suggested", row.suggested, row.suggestedProb);

  const actions = add(element, "div", "actions");
  const captions = { keep: "Keep", relabel: "Relabel", other: "Other…", drop: "Drop" };
  const offered = Object.keys(captions).filter((action) => action !== "other" || row.suggested !== undefined);
  const buttons = offered.map((action) => add(actions, "button", action, captions[action]));
  const item = { row, element, buttons, state: add(actions, "div", "state") };
  element.onclick = (event) => {
    select(item, false);
    if (buttons.includes(event.target)) act(event.target.className);
  };
  return item;
}

function verdictOf(opinion, row) {
  if (opinion.label === null) return "drop";
  return opinion.label === row.given ? "keep" : "relabel";
}

function paint(item) {
  const opinions = verdicts.opinionsOn(item.row);
  let verdict = opinions.length ? verdictOf(opinions[0], item.row) : "";
  let state = verdict === "relabel" ? `Now ${clipped(nameOf(opinions[0].label))}` : "";
  if (verdicts.isDisputed(item.row)) {
    const said = (opinion) => (verdictOf(opinion, item.row) === "relabel" ? clipped(nameOf(opinion.label)) : verdictOf(opinion, item.row));
    verdict = "disputed";
    state = `Disputed. ${opinions.map((opinion) => `${clipped(opinion.reviewer) || "Unnamed"}: ${said(opinion)}`).join("; ")}`;
  }
  item.element.dataset.verdict = verdict;
  item.state.textContent = state;
  for (const button of item.buttons) button.setAttribute("aria-pressed", button.className === verdict);
}

function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: !text });
}

function refresh(changed = items) {
  changed.forEach(paint);
  const done = items.filter(isDone).length;
  Object.assign(byId("progress"), { max: items.length || 1, value: done });
  byId("count").textContent = `${done.toLocaleString("en")} of ${items.length.toLocaleString("en")} reviewed`;
  const nDisputed = disputedRows().length;
  byId("tab-disputed").hidden = !nDisputed && tab !== "disputed";
  byId("tab-disputed").textContent = `Disputed (${nDisputed.toLocaleString("en")})`;
  byId("undo").disabled = !verdicts.history.length;
  if (!verdicts.isStored) say("This browser cannot keep the verdicts. Download them before you leave the page.");
}

function select(item, scrolls = true) {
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

function decide(verdict, label) {
  const wasDisputed = verdicts.isDisputed(current.row);
  verdicts.give(current.row, label === current.row.given ? "keep" : verdict, label);
  isDownloaded = false;
  refresh([current]);
  if (wasDisputed || !verdicts.isDisputed(current.row)) move(1); // a new dispute stays in view
}

function pickLabel() {
  const options = byId("labels");
  if (!options.children.length) for (const name of Object.values(data.classes)) add(options, "option", "").value = name;
  byId("label").value = "";
  byId("label").setCustomValidity("");
  byId("picker").showModal();
}

// The whole name, or a part that only one class has.
function typedClass(typed) {
  const having = Object.keys(data.classes).filter((index) => nameOf(index).toLowerCase().includes(typed.toLowerCase()));
  return classNamed(typed) ?? (having.length === 1 ? Number(having[0]) : undefined);
}

function act(action) {
  if (!current) return;
  if (action === "keep" || action === "drop") return decide(action);
  const others = Object.keys(data.classes).map(Number).filter((index) => index !== current.row.given);
  const label = action === "other" ? undefined : (current.row.suggested ?? (data.nClasses === 2 ? others[0] : undefined));
  return label === undefined ? pickLabel() : decide("relabel", label);
}

function undo() {
  const keys = verdicts.undo();
  isDownloaded &&= !keys.length;
  refresh();
  const item = visible().find((each) => keys.includes(keyOf(each.row)));
  if (item) select(item);
  say(item || !keys.length ? "" : `Undid ${keys.some(isOwn) ? "a verdict on a row that is not listed here" : "the loading"}.`);
}

const pairOf = (row) => `${row.given} ${row.suggested}`;

function fillOptions(id, valueOf, captionOf) {
  const counts = new Map();
  for (const row of data.flagged) counts.set(valueOf(row), [row, (counts.get(valueOf(row))?.[1] ?? 0) + 1]);
  const options = [...counts].sort((one, other) => other[1][1] - one[1][1]);
  const chosen = byId(id).value;
  byId(id).replaceChildren(new Option("all", ""));
  for (const [value, [row, count]] of options) byId(id).add(new Option(`${captionOf(row)} (${count})`, value, false, `${value}` === chosen));
}

function filter() {
  const role = byId("role").value;
  fillOptions("filter", (row) => row[role], (row) => clipped(nameOf(row[role])));
  const [label, pair] = byId("filters").hidden ? ["", ""] : [byId("filter").value, byId("pair").value];
  for (const { row, element } of items) element.hidden = (label !== "" && `${row[role]}` !== label) || (pair !== "" && pairOf(row) !== pair);
  byId("shown").textContent = visible().length.toLocaleString("en");
  select(firstOpen());
}

function openTab(name) {
  tab = name;
  for (const each of TABS) byId(`tab-${each}`).setAttribute("aria-selected", each === name);
  byId("filters").hidden = name !== "flagged";
  byId("blind").hidden = name !== "sample";
  byId("settling").hidden = name !== "disputed";
  const list = document.createDocumentFragment();
  items = (name === "disputed" ? disputedRows() : data[name]).map((row) => itemOf(row, list));
  if (!items.length) add(list, "p", "empty", name === "disputed" ? "No row is disputed." : "No row was flagged.");
  byId("rows").replaceChildren(list);
  refresh();
  filter();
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

document.onkeydown = (event) => {
  const [key, hasControl] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
  const handler = hasControl ? key === "z" && !event.shiftKey && undo : !event.altKey && Object.hasOwn(KEYS, key) && KEYS[key];
  const isInView = byId("rows").getBoundingClientRect().bottom > 0;
  if (!handler || !isInView || byId("picker").open || event.target.matches("select, #reviewer")) return;
  event.preventDefault();
  handler();
};
byId("label").oninput = () => byId("label").setCustomValidity(typedClass(byId("label").value) === undefined ? "Choose a class of the list." : "");
byId("picker").onsubmit = () => decide("relabel", typedClass(byId("label").value));
for (const id of ["filter", "role", "pair"]) {
  byId(id).onchange = () => {
    if (id !== "role") byId(id === "pair" ? "filter" : "pair").value = "";
    filter();
    byId("rows").focus({ preventScroll: true }); // so that the keys give verdicts again
  };
}
for (const each of TABS) byId(`tab-${each}`).onclick = () => openTab(each);
byId("reviewer").oninput = () => reviewer.rename(byId("reviewer").value);
byId("reviewer").onchange = () => byId("rows").focus({ preventScroll: true });
byId("undo").onclick = undo;
byId("download").onclick = download;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = (event) => event.target.files[0] && load(event.target.files[0]);
window.onstorage = () => {
  reviewer.restore();
  byId("reviewer").value = reviewer.typed;
  verdicts.restore();
  refresh();
};
window.onbeforeunload = () => (verdicts.isStored || isDownloaded ? undefined : true);

reviewer.restore();
byId("reviewer").value = reviewer.typed;
verdicts.restore();
fillOptions("pair", pairOf, (row) => `${clipped(nameOf(row.given))} → ${clipped(nameOf(row.suggested))}`);
openTab(data.flagged.length || !data.sample.length ? "flagged" : "sample");

// The list of rows, and what the mouse and the keys do. Users' text is only ever set as textContent.
const byId = (id) => document.getElementById(id);
const nameOf = (index) => data.classes[index].text;
const LONGEST_NAME = 120;
const clipped = (text) => (text.length > LONGEST_NAME ? `${text.slice(0, 40)}…${text.slice(-80)}` : text);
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
  if (row.picture) Object.assign(add(content, "img", "picture"), { src: row.picture, alt: row.id.text });
  const shown = row.shown;
  for (const [name, text] of shown) {
    const line = add(content, "div", "text");
    if (shown.length > 1) add(line, "span", "caption", `${name} `);
    add(line, "bdi", "", text);
  }
  const place = add(content, "div", "place");
  if (row.id) add(place, "bdi", "id", clipped(row.id.text));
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

function paint(item) {
  const line = verdicts.get(keyOf(item.row));
  const label = line?.verdict === "relabel" ? classOf(line.label) : undefined;
  item.element.dataset.verdict = line?.verdict ?? "";
  item.state.textContent = label === undefined ? "" : `Now ${clipped(nameOf(label))}`;
  for (const button of item.buttons) button.setAttribute("aria-pressed", button.className === line?.verdict);
}

function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: !text });
}

function refresh(changed = items) {
  changed.forEach(paint);
  const done = items.filter((item) => item.element.dataset.verdict).length;
  Object.assign(byId("progress"), { max: items.length || 1, value: done });
  byId("count").textContent = `${done.toLocaleString("en")} of ${items.length.toLocaleString("en")} reviewed`;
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
const firstOpen = () => visible().find((item) => !item.element.dataset.verdict) ?? visible()[0];

function move(step) {
  const listed = visible();
  select(listed[listed.indexOf(current) + step] ?? current);
}

function decide(verdict, label) {
  if (label === current.row.given) verdict = "keep";
  verdicts.set({ [keyOf(current.row)]: lineOf(current.row, verdict, label) });
  isDownloaded = false;
  refresh([current]);
  move(1);
}

function pickLabel() {
  const options = byId("labels");
  if (!options.children.length) for (const name of Object.values(data.classes)) add(options, "option", "").value = name.text;
  byId("label").value = "";
  byId("label").setCustomValidity("");
  byId("picker").showModal();
}

// The whole name, or a part that only one class has.
function typedClass(typed) {
  const having = Object.keys(data.classes).filter((index) => nameOf(index).toLowerCase().includes(typed.toLowerCase()));
  return classOf(typed) ?? (having.length === 1 ? Number(having[0]) : undefined);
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
  const item = keys.length === 1 && visible().find((each) => keyOf(each.row) === keys[0]);
  if (item) select(item);
  say(item || !keys.length ? "" : `Undid ${keys.length === 1 ? "a verdict on a row that is not listed here" : "the loading"}.`);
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
  for (const tab of ["flagged", "sample"]) byId(`tab-${tab}`).setAttribute("aria-selected", tab === name);
  byId("filters").hidden = name === "sample";
  byId("blind").hidden = name !== "sample";
  const list = document.createDocumentFragment();
  items = data[name].map((row) => itemOf(row, list));
  if (!items.length) add(list, "p", "empty", "No row was flagged.");
  byId("rows").replaceChildren(list);
  refresh();
  filter();
}

function download() {
  verdicts.restore();
  const url = URL.createObjectURL(new Blob([csvOf(verdicts.lines())], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href: url, download: "decisions.csv" }).click();
  isDownloaded = true;
}

async function load(file) {
  try {
    const lines = linesIn(await file.text());
    const differs = (key) => verdicts.get(key) && ["verdict", "label"].some((name) => verdicts.get(key)[name] !== lines[key][name]);
    const replaced = Object.keys(lines).filter(differs).length;
    verdicts.set(lines);
    say(`Loaded ${Object.keys(lines).length} verdicts from ${file.name}.${replaced ? ` They replace ${replaced} of yours; Undo brings those back.` : ""}`);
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
  if (!handler || !isInView || byId("picker").open || event.target.matches("select")) return;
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
for (const tab of ["flagged", "sample"]) byId(`tab-${tab}`).onclick = () => openTab(tab);
byId("undo").onclick = undo;
byId("download").onclick = download;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = (event) => event.target.files[0] && load(event.target.files[0]);
window.onstorage = () => {
  verdicts.restore();
  refresh();
};
window.onbeforeunload = () => (verdicts.isStored || isDownloaded ? undefined : true);

verdicts.restore();
fillOptions("pair", pairOf, (row) => `${clipped(nameOf(row.given))} → ${clipped(nameOf(row.suggested))}`);
openTab(data.flagged.length || !data.sample.length ? "flagged" : "sample");

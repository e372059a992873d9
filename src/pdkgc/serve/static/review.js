// The review page: a list of facts, the evidence for the selected one, and the keys that decide it.

import { get, ids, post, request } from "./api.js";
import { html, percent, sentence } from "./dom.js";
import { evidence } from "./evidence.js";
import { attachFinder } from "./finder.js";

const $ = (selector) => document.querySelector(selector);
const key = (fact) => JSON.stringify(ids(fact));

const state = { view: "queue", entity: null, relations: [], facts: [], selected: 0, loads: 0 };
let decisions = new Map();
const madeHere = []; // so that undo takes back this tab's decisions before anyone else's

const verdictOf = (fact) => decisions.get(key(fact))?.verdict;
const selectedFact = () => state.facts[state.selected];

async function predictions() {
  const { entity } = state, side = $("#side").value, other = side === "head" ? "tail" : "head";
  if (!entity) return [];
  if (!$("#relation").value) return get("queue", { entity: entity.id });
  const relation = state.relations.find(({ id }) => id === $("#relation").value);
  // Asked apart, or a hub's known answers would crowd out every new one.
  const ask = (options) => get("predict", { [side]: entity.id, relation: relation.id, ...options });
  const [first, fresh] = await Promise.all([ask({ top: 10, include_known: true }), ask({ top: 20 })]);
  return [...first.filter(({ known }) => known), ...fresh].map(({ id, name, probability, known }) => ({
    [side]: entity.id, [`${side}_name`]: entity.name, [other]: id, [`${other}_name`]: name,
    relation: relation.id, relation_name: relation.name, probability, known,
  }));
}

const VIEWS = {
  queue: {
    fetch: () => get("queue", { relation: $("#relation").value }),
    busy: "Looking for missing facts. On a large graph this takes minutes, once.",
    empty: () => "Nothing is left to review.",
    refills: true,
  },
  predict: {
    fetch: predictions,
    busy: "Predicting…",
    empty: () => (state.entity ? "No new facts. Choose a relation to see its best answers." : "Find an entity by name."),
  },
  audit: {
    fetch: async () => (await get("audit", { relation: $("#relation").value })).map((fact) => ({ ...fact, known: true })),
    busy: "Checking every known fact. On a large graph this takes minutes, once.",
    empty: () => "Nothing is left to check.",
    refills: true,
  },
  decided: {
    fetch: async () => {
      await loadDecisions();
      const relation = $("#relation").value;
      return [...decisions.values()].filter((fact) => !relation || fact.relation === relation).reverse().slice(0, 500);
    },
    busy: "Loading…",
    empty: () => "No decisions yet.",
  },
};

function say(text, kind = "") {
  $("#message").textContent = text;
  $("#message").className = kind;
}

async function loadDecisions() {
  decisions = new Map((await get("decisions")).map((decision) => [key(decision), decision]));
}

async function open(view) {
  const load = ++state.loads;
  Object.assign(state, { view, facts: [] });
  for (const tab of document.querySelectorAll("nav button")) tab.setAttribute("aria-current", tab.dataset.view === view);
  $("#side").hidden = view !== "predict" || !$("#relation").value;
  $("#notice").textContent = VIEWS[view].busy;
  select(0);
  const facts = await VIEWS[view].fetch().catch((error) => error);
  if (load !== state.loads) return; // a later choice has overtaken this one
  if (facts instanceof Error) return void ($("#notice").textContent = facts.message);
  state.facts = facts;
  $("#notice").textContent = facts.length ? "" : VIEWS[view].empty();
  select(0);
}

function tag(fact) {
  const text = verdictOf(fact) ?? (fact.known && "known");
  return text && html("span", { class: `tag ${text}` }, text);
}

function chance({ doubt, probability }) {
  if (doubt != null) return html("span", { class: "chance" }, `${percent(doubt)} doubt`);
  return probability != null && html("span", { class: "chance" }, percent(probability));
}

function drawList() {
  $("#facts").replaceChildren(...state.facts.map((fact, index) =>
    html("li", { role: "option", "aria-selected": index === state.selected, click: () => select(index) },
      sentence(fact), tag(fact), chance(fact))));
  $("#facts [aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  const accepted = [...decisions.values()].filter(({ verdict }) => verdict === "accepted").length;
  $("#counts").replaceChildren(
    html("span", { class: "tag accepted" }, `${accepted} accepted`), " ",
    html("span", { class: "tag rejected" }, `${decisions.size - accepted} rejected`));
}

function select(index) {
  state.selected = Math.max(0, Math.min(index, state.facts.length - 1));
  drawList();
  const fact = selectedFact();
  if (!fact) return $("main").replaceChildren();
  const button = (name, letter) => html("button", { class: name.toLowerCase(), click: () => press(letter) }, name);
  const waiting = html("p", { class: "muted" }, "Gathering the evidence…");
  $("main").replaceChildren(
    html("div", { id: "headline" },
      chance(fact), html("h2", {}, sentence(fact), " ", tag(fact)),
      button("Accept", "a"), button("Reject", "r"), button("Undo", "u")),
    waiting);
  // The pause spares the server the facts that a held key passes over.
  setTimeout(() => waiting.isConnected && evidence(fact).then(
    (panel) => waiting.replaceWith(panel), (error) => (waiting.textContent = error.message)), 60);
}

const words = (fact) => `${fact.head_name} ${fact.relation_name} ${fact.tail_name}`;

async function decide(verdict) {
  const fact = selectedFact();
  if (!fact) return;
  if (verdictOf(fact) !== verdict) {
    decisions.set(key(fact), await post("decisions", { ...ids(fact), verdict }));
    madeHere.push(fact);
  }
  say(`${verdict}: ${words(fact)}`);
  if (fact !== selectedFact()) return drawList();
  const next = state.facts.findIndex((other, index) => index > state.selected && !verdictOf(other));
  // Not awaited: keys pressed during a long search must not decide facts that nobody has seen.
  if (next < 0 && VIEWS[state.view].refills) open(state.view);
  else select(next < 0 ? state.selected : next);
}

async function undo() {
  const fact = selectedFact() && verdictOf(selectedFact()) ? selectedFact() : madeHere.findLast(verdictOf);
  const undone = await post("undo", fact && ids(fact)).finally(loadDecisions);
  const same = (other) => key(other) === key(undone);
  const made = madeHere.findLastIndex(same);
  if (made >= 0) madeHere.splice(made, 1);
  if (!state.facts.some(same)) state.facts.unshift(fact ?? undone);
  say(`undone: ${words(undone)}`);
  select(state.facts.findIndex(same));
}

async function download() {
  const href = URL.createObjectURL(await (await request("export")).blob());
  html("a", { href, download: "accepted.csv" }).click();
}

const down = () => select(state.selected + 1), up = () => select(state.selected - 1);
const KEYS = { a: () => decide("accepted"), r: () => decide("rejected"), u: undo, j: down, k: up, arrowdown: down, arrowup: up };
const complain = (error) => say(error.message, "error");

// Keys take turns, so that a fast typist's second key meets the second fact.
let turn = Promise.resolve();
const press = (name) => (turn = turn.then(KEYS[name]).catch(complain));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const name = event.key.toLowerCase();
  if (name === "/") $("#search").select();
  else if (!Object.hasOwn(KEYS, name)) return;
  else if (!event.repeat || [down, up].includes(KEYS[name])) press(name);
  event.preventDefault();
});
addEventListener("unhandledrejection", (event) => complain(event.reason));
for (const tab of document.querySelectorAll("nav button")) tab.addEventListener("click", () => open(tab.dataset.view));
for (const menu of document.querySelectorAll("select")) {
  menu.addEventListener("change", () => {
    menu.blur();
    open(state.view);
  });
}
$("#export").addEventListener("click", download);
attachFinder($("#search"), $("#matches"), (entity) => {
  state.entity = entity;
  if (entity || state.view === "predict") open("predict");
});

async function start() {
  const [model] = await Promise.all([get("model"), loadDecisions()]);
  state.relations = model.relations;
  $("#model").textContent =
    `${model.name} · ${model.entities.toLocaleString("en")} entities · ${model.facts.toLocaleString("en")} facts`;
  $("#relation").append(
    html("option", { value: "" }, "All relations"), ...model.relations.map(({ id, name }) => html("option", { value: id }, name)));
  await open(state.view);
}

start().catch((error) => ($("#notice").textContent = error.message));

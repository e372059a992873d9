// The panel that says why the model believes a fact.

import { get, ids } from "./api.js";
import { html, percent, sentence } from "./dom.js";
import { drawGraph } from "./graph.js";

const card = (title, ...children) => html("section", { class: "card" }, html("h3", {}, title), children);
const line = (left, right) => html("li", {}, html("span", {}, left), html("span", { class: "muted figure" }, right));
const record = ({ hits, cases }) => `held in ${hits.toLocaleString("en")} of ${cases.toLocaleString("en")} cases`;
const lines = (items) => html("ul", { class: "lines" }, items);
const about = ({ name, type, description }) => card([name, type && html("span", { class: "tag" }, type)],
  html("p", description ? {} : { class: "muted" }, description || "No description."));

function reasons({ paths, patterns, mentions }) {
  const found = [
    ...paths.map((path) => line(path.facts.map((fact, hop) => [hop && "; ", sentence(fact)]), record(path))),
    ...patterns.map((pattern) => line([sentence(pattern.fact), html("div", { class: "muted" }, pattern.text)], "")),
    ...mentions.map((mention) => line(html("q", {}, mention.sentence), `${mention.entity_name} mentions ${mention.name}`)),
  ];
  return found.length ? lines(found) : html("p", { class: "muted" }, "No path, pattern or mention supports this fact.");
}

export async function evidence(fact) {
  const [explanation, head, tail] = await Promise.all([
    get("explain", ids(fact)), get("entity", { id: fact.head }), get("entity", { id: fact.tail }),
  ]);
  const shares = Object.entries(explanation.shares).sort((a, b) => b[1] - a[1]).map(([name, share]) =>
    line(name, [html("progress", { value: share }), percent(share)]));
  const components = explanation.components.map(({ weight, neighbours }, index) => [
    html("h4", {}, `Component ${index + 1}, weight ${percent(weight)}`),
    lines(neighbours.map(({ fact, attention }) => line(sentence(fact), percent(attention)))),
  ]);
  return html("div", { id: "evidence" },
    html("div", { class: "pair" }, about(head), about(tail)),
    card("Evidence", drawGraph(explanation), reasons(explanation)),
    html("div", { class: "pair" },
      shares.length && card("Share of the score", lines(shares)),
      components.length && card("Neighbours attended to", components)));
}

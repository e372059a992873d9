// An explanation as a small graph: the fact in the middle, and one lane above or below it for each reason.

import { svg } from "./dom.js";

const WIDTH = 880, LEFT = 84, RIGHT = WIDTH - LEFT, LANE = 54, BEND = 22, MAX_PATHS = 4, MAX_LANES = 6;

function label(text, limit, attributes) {
  const letters = [...text];
  const shown = letters.length > limit ? `${letters.slice(0, limit - 1).join("")}…` : text;
  return svg("text", attributes, shown, svg("title", {}, text));
}

const halfWidth = (name) => 13 + 3.5 * Math.min([...name].length, 20);

function node(name, x, y, kind) {
  const half = halfWidth(name);
  return svg("g", { class: `node ${kind}` },
    svg("rect", { x: x - half, y: y - 15, width: 2 * half, height: 30, rx: 15 }),
    label(name, 20, { x, y: y + 4.5 }));
}

// A relation's name and arrowhead, on the level stretch between two x positions.
function arrow(name, from, to, y, rightward) {
  const x = (from + to) / 2, sign = rightward ? 1 : -1;
  return [
    svg("path", { class: "arrow", d: `M${x + 5 * sign} ${y}l${-10 * sign} -4.5v9z` }),
    label(name, Math.max(6, Math.floor(Math.abs(to - from) / 6.5)), { x, y: y - 9, class: "relation" }),
  ];
}

// The line from the head or tail out to its lane, bending towards the middle.
const branch = (x, y) => `M${x} 0V${y - Math.sign(y) * BEND}Q${x} ${y} ${x + (x === LEFT ? BEND : -BEND)} ${y}`;

function pathLane(path, head, y) {
  let at = head;
  const hops = path.facts.map((fact) => {
    const forward = fact.head === at;
    at = forward ? fact.tail : fact.head;
    return { forward, relation: fact.relation_name, reached: forward ? fact.tail_name : fact.head_name };
  });
  const widths = hops.slice(0, -1).map(({ reached }) => 2 * halfWidth(reached));
  const gap = widths.reduce((room, width) => room - width, RIGHT - LEFT) / hops.length;
  let x = LEFT;
  const parts = hops.map(({ forward, relation, reached }, hop) => {
    const from = x, width = widths[hop];
    x += gap + width;
    return [arrow(relation, from, from + gap, y, forward), width && node(reached, x - width / 2, y, "")];
  });
  return svg("g", { class: "lane" },
    svg("path", { class: "edge", d: `${branch(LEFT, y)}H${RIGHT - BEND}${branch(RIGHT, y)}` }), parts);
}

function patternLane(known, fact, y) {
  const onLeft = [known.head, known.tail].includes(fact.head);
  const outward = known.head === (onLeft ? fact.head : fact.tail);
  const name = outward ? known.tail_name : known.head_name;
  const [from, sign] = onLeft ? [LEFT, 1] : [RIGHT, -1], x = from + sign * 240;
  return svg("g", { class: "lane pattern" },
    svg("path", { class: "edge", d: `${branch(from, y)}H${x}` }),
    arrow(known.relation_name, from, x - sign * halfWidth(name), y, outward === onLeft), node(name, x, y, ""));
}

export function drawGraph({ fact, known, paths, patterns }) {
  const onEnd = (entity) => entity === fact.head || entity === fact.tail;
  const sideways = patterns.filter((pattern) => !(onEnd(pattern.fact.head) && onEnd(pattern.fact.tail)));
  const lanes = [
    ...paths.slice(0, MAX_PATHS).map((path) => (y) => pathLane(path, fact.head, y)),
    ...sideways.map((pattern) => (y) => patternLane(pattern.fact, fact, y)),
  ].slice(0, MAX_LANES);
  const top = -LANE * Math.ceil(lanes.length / 2) - 28, height = LANE * lanes.length + 52;
  return svg("svg", { class: "graph", viewBox: `0 ${top} ${WIDTH} ${height}`, role: "img", "aria-label": "Evidence graph" },
    lanes.map((draw, index) => draw(LANE * (Math.floor(index / 2) + 1) * (index % 2 ? 1 : -1))),
    svg("g", { class: known ? "claim" : "claim proposed" },
      svg("path", { class: "edge", d: `M${LEFT} 0H${RIGHT}` }), arrow(fact.relation_name, LEFT, RIGHT, 0, true)),
    node(fact.head_name, LEFT, 0, "end"), node(fact.tail_name, RIGHT, 0, "end"));
}

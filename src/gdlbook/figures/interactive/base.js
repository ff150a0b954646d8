// Helpers shared by all interactive figures.
const $ = (id) => document.getElementById(id);

// Set attributes on an element.
function set(element, attributes) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

// Append an SVG element. Its text is never parsed as markup.
function add(parent, tag, attributes = {}, text = "") {
  const element = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  element.textContent = text;
  return parent.appendChild(element);
}

// A path through [x, y] points.
const line = (points) => "M" + points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L");

// Scale [x, y] positions into a box, keeping their proportions, with y pointing up.
function fitInto(positions, width, height, margin = 10) {
  const range = (k) => [Math.min(...positions.map((p) => p[k])), Math.max(...positions.map((p) => p[k]))];
  const [[x0, x1], [y0, y1]] = [range(0), range(1)];
  const scale = Math.min((width - 2 * margin) / (x1 - x0), (height - 2 * margin) / (y1 - y0));
  return positions.map(([x, y]) => [width / 2 + scale * (x - (x0 + x1) / 2), height / 2 - scale * (y - (y0 + y1) / 2)]);
}

// Draw an edge_index ([sources, targets]) and return one circle per node.
function drawGraph(svg, points, [sources, targets], radius) {
  const d = sources.map((s, e) => line([points[s], points[targets[e]]])).join("");
  add(svg, "path", { d, stroke: "#ccc", "stroke-width": 0.7, fill: "none" });
  return points.map(([cx, cy]) => add(svg, "circle", { cx, cy, r: radius }));
}

function ramp(stops, t) {
  const position = Math.min(Math.max(t, 0), 1) * (stops.length - 1);
  const i = Math.min(Math.floor(position), stops.length - 2);
  return `rgb(${stops[i].map((v, k) => Math.round(v + (position - i) * (stops[i + 1][k] - v)))})`;
}
// The static figures' colour scales: diverging on [-1, 1], sequential on [0, 1].
const diverging = (t) => ramp([[5, 48, 97], [107, 172, 209], [247, 247, 247], [229, 130, 103], [103, 0, 31]], (t + 1) / 2);
const sequential = (t) => ramp([[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]], t);

// Where a pointer event happened, in the coordinates of an SVG's viewBox.
const pointIn = (svg, event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());

// Call move with the point of each tap or mouse drag. A finger's drag is left to scroll the page.
function onPoint(svg, move) {
  svg.addEventListener("click", (event) => move(pointIn(svg, event)));
  svg.addEventListener("pointermove", (event) => event.buttons && event.pointerType !== "touch" && move(pointIn(svg, event)));
}

// Call draw now, and again whenever a control changes.
function onInput(draw) {
  document.addEventListener("input", draw);
  draw();
}

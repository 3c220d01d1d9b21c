// DOM and SVG helpers that the page's other scripts share.
const getElement = (id) => document.getElementById(id);
const isChecked = (id) => Boolean(getElement(id)?.checked);
const getFrameTime = (frame) => (frame * run.duration) / (run.frameCount - 1);
const getNearestFrame = (time) => Math.min(run.frameCount - 1, Math.round(time / getFrameTime(1)));
const setVisible = (node, isVisible) => (node.style.display = isVisible ? "" : "none");

function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function appendSvg(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  node.textContent = text;
  return parent.appendChild(setAttributes(node, attributes));
}

function appendHtml(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

// Returns SVG path data through getPoint(first) ... getPoint(last). A null point breaks the line.
function makePathData(first, last, getPoint) {
  let data = "", isConnected = false;
  for (let index = first; index <= last; index++) {
    const point = getPoint(index);
    if (point) data += `${isConnected ? "L" : "M"}${point[0].toFixed(1)} ${point[1].toFixed(1)}`;
    isConnected = Boolean(point);
  }
  return data;
}

// Returns the largest 1, 2 or 5 times a power of ten that is at most maxStep.
function roundStep(maxStep) {
  const power = 10 ** Math.floor(Math.log10(maxStep));
  return power * [5, 2, 1].find((step) => step * power <= maxStep * 1.0001);
}

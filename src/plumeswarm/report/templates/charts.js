// Charts against time. They are drawn at their actual width, so their text keeps its size.
const MARGIN = { left: 44, right: 10, top: 8, bottom: 22 };
const SOURCE_COLOURS = ["#5b409e", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#5d6679"];
const formatNumber = (value) => String(+value.toPrecision(3));
const formatDegrees = (degrees) => `${(Math.round(degrees) + 720) % 360}°`;
const getWindSpeed = ({ wind: [u, v] }, frame) => (u[frame] === null ? null : Math.hypot(u[frame], v[frame]));
const getWindDegrees = ({ wind: [u, v] }, frame) => (u[frame] || v[frame] ? (Math.atan2(v[frame], u[frame]) * 180) / Math.PI : null);
const mapFrames = (getValue) => Array.from({ length: run.frameCount }, (_, frame) => getValue(frame));

function makeTicks(low, high, count) {
  const step = roundStep((high - low) / count);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

// Clears an SVG and draws its axes. `ticks` are [value, label].
// onPick(timeFraction, value) handles a click or a tap; during a mouse drag, value is null.
function drawAxes(svg, height, [low, high], ticks, onPick) {
  const width = Math.max(svg.getBoundingClientRect().width, 100);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const toX = (time) => MARGIN.left + ((right - MARGIN.left) * time) / run.duration;
  const toY = (value) => bottom - ((bottom - MARGIN.top) * (value - low)) / (high - low);
  setAttributes(svg, { height }).replaceChildren();
  for (const [value, label] of ticks) {
    appendSvg(svg, "path", { class: "grid", d: `M${MARGIN.left} ${toY(value)}H${right}` });
    appendSvg(svg, "text", { class: "tick", x: MARGIN.left - 6, y: toY(value) + 4, "text-anchor": "end" }, label);
  }
  for (const time of makeTicks(0, run.duration, Math.max(2, width / 160)))
    if (toX(time) < width - 18) appendSvg(svg, "text", { x: toX(time), y: height - 6, "text-anchor": "middle" }, `${+time.toFixed(3)} s`);
  const plot = appendSvg(svg, "g");
  const cursor = appendSvg(svg, "path", { class: "cursor", d: `M0 ${MARGIN.top}V${bottom}` });
  svg.showTime = (time) => setAttributes(cursor, { transform: `translate(${toX(time)})` });
  // Browsers send mouse events for a tap, but none for a touch that scrolls.
  svg.onmousedown = svg.onmousemove = (event) => {
    if (event.type === "mousemove" && !event.buttons) return;
    const box = svg.getBoundingClientRect();
    const value = low + ((high - low) * (bottom - (event.clientY - box.top))) / (bottom - MARGIN.top);
    onPick((event.clientX - box.left - MARGIN.left) / (right - MARGIN.left), event.type === "mousedown" ? value : null);
  };
  const makePointGetter = (values) => (frame) => (values[frame] === null ? null : [toX(getFrameTime(frame)), toY(values[frame])]);
  const drawLine = (values, style = "") =>
    appendSvg(plot, "path", { class: "line", style, d: makePathData(0, run.frameCount - 1, makePointGetter(values)) });
  return { plot, toX, toY, drawLine, makePointGetter };
}

function drawLinearAxes(svg, height, series, seekTo) {
  const maximum = 1.05 * series.reduce((highest, values) => Math.max(highest, ...values), 0.01);
  return drawAxes(svg, height, [0, maximum], makeTicks(0, maximum, 2.5).map((value) => [value, formatNumber(value)]), seekTo);
}

function drawGasStrip(selectedIndex, seekTo, selectRobot) {
  const [svg, robotCount] = [getElement("strip"), run.robots.length];
  const stride = Math.ceil(robotCount / 20);
  const ticks = run.robots.map((robot, row) => [row + 0.5, robot.index]).filter((_, row) => row % stride === 0);
  const height = Math.min(300, Math.max(14 * robotCount, 40)) + MARGIN.top + MARGIN.bottom;
  const { plot, toX, toY } = drawAxes(svg, height, [robotCount, 0], ticks, (timeFraction, row) => {
    if (row !== null && row >= 0 && row < robotCount) selectRobot(Math.floor(row));
    seekTo(timeFraction);
  });
  const box = { x: toX(0), y: toY(0), width: toX(run.duration) - toX(0), height: toY(robotCount) - toY(0) };
  appendSvg(plot, "rect", { class: "missing", ...box });
  appendSvg(plot, "image", { class: "strip", href: svg.dataset.image, preserveAspectRatio: "none", ...box });
  appendSvg(plot, "rect", { class: "selection", ...box, y: toY(selectedIndex), height: toY(1) - toY(0) });
}

// The axis is centred on the mean direction, so that the dots do not wrap round its ends.
function drawWindDirection(robot, seekTo) {
  const [uSum, vSum] = robot.wind.map((values) => values.reduce((total, value) => total + value, 0));
  const centre = 90 * Math.round((Math.atan2(vSum, uSum) * 2) / Math.PI);
  const unwrapDegrees = (degrees) => (degrees === null ? null : centre + ((degrees - centre + 540) % 360) - 180);
  const ticks = [-180, -90, 0, 90, 180].map((offset) => [centre + offset, formatDegrees(centre + offset)]);
  const { plot, makePointGetter } = drawAxes(getElement("direction"), 130, [centre - 180, centre + 180], ticks, seekTo);
  const dots = mapFrames(makePointGetter(mapFrames((frame) => unwrapDegrees(getWindDegrees(robot, frame)))));
  appendSvg(plot, "path", { class: "dots", d: dots.map((dot) => (dot ? `M${dot}h0` : "")).join("") });
}

function drawDistances(robots, seekTo) {
  const series = run.sources.map(([x, y]) =>
    mapFrames((frame) => {
      const distances = robots.filter(({ pose }) => pose[0][frame] !== null).map(({ pose }) => Math.hypot(pose[0][frame] - x, pose[1][frame] - y));
      return distances.length ? Math.min(...distances) : null;
    }));
  const { plot, toX, toY, drawLine } = drawLinearAxes(getElement("distance"), 220, series, seekTo);
  const legend = getElement("legend");
  legend.replaceChildren();
  run.sources.forEach(([x, y, findTime], index) => {
    const colour = SOURCE_COLOURS[index % SOURCE_COLOURS.length];
    drawLine(series[index], `stroke: ${colour}`);
    if (findTime !== null)
      appendSvg(plot, "circle", { cx: toX(findTime), cy: toY(series[index][getNearestFrame(findTime)] ?? 0), r: 4.5, fill: colour, stroke: "white" });
    const entry = appendHtml(legend, "span");
    appendHtml(entry, "b", "━ ").style.color = colour;
    entry.append(`S${index} at (${x.toFixed(1)}, ${y.toFixed(1)}): ${findTime === null ? "not found" : `${+findTime.toFixed(1)} s`}`);
    legend.append(" ");
  });
}

function drawCharts(selectedIndex, seekTo, selectRobot) {
  const robot = run.robots[selectedIndex];
  for (const label of document.querySelectorAll(".robot-name")) label.textContent = `robot ${robot.index}`;
  drawGasStrip(selectedIndex, seekTo, selectRobot);
  const [low, high] = run.logGasRange;
  const decades = makeTicks(low, high, high - low).map((power) => [power, formatNumber(10 ** power)]);
  drawAxes(getElement("gas"), 150, [low, high], decades, seekTo).drawLine(robot.logGas);
  const speeds = mapFrames((frame) => getWindSpeed(robot, frame));
  drawLinearAxes(getElement("speed"), 110, [speeds], seekTo).drawLine(speeds);
  drawWindDirection(robot, seekTo);
  if (getElement("distance")) drawDistances(getElement("distance-from").selectedIndex ? [robot] : run.robots, seekTo);
}

// The floor plan, for the playback and under the gas maps. Its longer side is 1000 SVG units.
const MAX_LABELLED_ROBOTS = 60;
const [xMin, yMin, xMax, yMax] = run.extent;
const unitsPerMetre = 1000 / Math.max(xMax - xMin, yMax - yMin);
const toFloorPoint = (x, y) => [(x - xMin) * unitsPerMetre, (yMax - y) * unitsPerMetre];
const [floorWidth, floorHeight] = toFloorPoint(xMax, yMin);
const getRobotPoint = ({ pose: [x, y] }, frame) => (x[frame] === null ? null : toFloorPoint(x[frame], y[frame]));
const getNicheColour = (niche) => (niche === null || niche < 0 ? run.noNicheColour : run.nicheColours[niche % run.nicheColours.length]);
const formatRotation = (radians) => `rotate(${(-radians * 180) / Math.PI})`;
const robotSize = Math.max(run.robotRadius * unitsPerMetre, run.robots.length > MAX_LABELLED_ROBOTS ? 4 : 11);

function toFloorBox([x0, y0, x1, y1]) {
  const [x, y] = toFloorPoint(x0, y1);
  return { x, y, width: (x1 - x0) * unitsPerMetre, height: (y1 - y0) * unitsPerMetre };
}

function makePolygon(vertexCount, radius, innerRadius = radius) {
  const getVertex = (index) => {
    const [angle, distance] = [(2 * Math.PI * index) / vertexCount, index % 2 ? innerRadius : radius];
    return [distance * Math.sin(angle), -distance * Math.cos(angle)];
  };
  return `${makePathData(0, vertexCount - 1, getVertex)}Z`;
}

// Returns the offset of a source's label: inside the plan, and clear of the robots at its find and at the end.
function findLabelOffset([x, y, findTime]) {
  const centre = toFloorPoint(x, y);
  const frames = [getNearestFrame(findTime ?? run.duration), run.frameCount - 1];
  const robotPoints = frames.flatMap((frame) => run.robots.map((robot) => getRobotPoint(robot, frame))).filter(Boolean);
  const getClearance = ([dx, dy]) => {
    const [labelX, labelY] = [centre[0] + dx, centre[1] + dy];
    const margin = Math.min(labelX, labelY, floorWidth - labelX, floorHeight - labelY) - 20;
    return Math.min(margin < 0 ? margin : robotSize + 40, ...robotPoints.map(([px, py]) => Math.hypot(px - labelX, py - labelY)));
  };
  const offsets = [40, 40 + 2 * robotSize].flatMap((distance) =>
    [-2, -1, -3, 0, 4, 1, 3, 2].map((octant) => [Math.cos, Math.sin].map((project) => distance * project((octant * Math.PI) / 4))));
  return offsets.reduce((best, offset) => (getClearance(offset) > getClearance(best) ? offset : best));
}

function drawStreamlines(parent) {
  const group = appendSvg(parent, "g", { class: "streamlines" });
  for (const line of run.streamlines) {
    const points = line.map(([x, y]) => toFloorPoint(x, y));
    appendSvg(group, "path", { d: makePathData(0, points.length - 1, (index) => points[index]) });
    const [[x0, y0], [x1, y1]] = points.slice((points.length - 1) >> 1);
    appendSvg(group, "path", { d: "M-9 -5L0 0L-9 5", transform: `translate(${x1} ${y1}) ${formatRotation(Math.atan2(y0 - y1, x1 - x0))}` });
  }
  return group;
}

function makeFloor(container, maxHeight) {
  container.classList.add("floor");
  container.style.aspectRatio = floorWidth / floorHeight;
  container.style.maxWidth = `calc(${maxHeight} * ${floorWidth / floorHeight})`;
  const svg = appendSvg(container, "svg", { viewBox: `0 0 ${floorWidth} ${floorHeight}`, role: "img", "aria-label": "The arena" });
  new ResizeObserver(() => svg.style.setProperty("--units-per-pixel", floorWidth / container.clientWidth)).observe(container);
  const [background, walls, robotLayer, overlay] = [0, 1, 2, 3].map(() => appendSvg(svg, "g"));
  overlay.style.pointerEvents = "none";
  const streamlines = drawStreamlines(walls);
  if (run.walls) appendSvg(walls, "image", { href: run.walls, class: "walls", preserveAspectRatio: "none", ...toFloorBox(run.extent) });
  const sourceNodes = run.sources.map((source, index) => {
    const node = appendSvg(overlay, "g", { class: "source", transform: `translate(${toFloorPoint(...source)})` });
    const [x, y] = findLabelOffset(source);
    appendSvg(node, "circle", { r: run.radius * unitsPerMetre });
    appendSvg(node, "path", { d: makePolygon(10, 19, 8) });
    appendSvg(node, "text", { x, y }, `S${index}`);
    return node;
  });
  const barMetres = roundStep(200 / unitsPerMetre);
  appendSvg(overlay, "path", { class: "bar", d: `M25 ${floorHeight - 25}h${barMetres * unitsPerMetre}` });
  appendSvg(overlay, "text", { x: 25, y: floorHeight - 36 }, `${+barMetres.toPrecision(2)} m`);
  const updateSources = (time) =>
    sourceNodes.forEach((node, index) => node.classList.toggle("found", (run.sources[index][2] ?? Infinity) <= time + 1e-6));
  return { background, streamlines, robotLayer, overlay, updateSources };
}

function drawGasMap(container) {
  const { background, updateSources } = makeFloor(container, "70vh");
  const box = toFloorBox(container.dataset.extent.split(" ").map(Number));
  appendSvg(background, "image", { href: container.dataset.image, preserveAspectRatio: "none", ...box });
  for (const robot of run.robots.slice(0, 50))
    appendSvg(background, "path", { class: "path", d: makePathData(0, run.frameCount - 1, (frame) => getRobotPoint(robot, frame)) });
  updateSources(run.duration);
}

// Returns showImage(images, time) for images of [time, URL, extent]. A canvas does not flicker when they change.
function makeImageLayer(container) {
  const canvas = document.createElement("canvas");
  container.prepend(Object.assign(canvas, { width: Math.ceil(floorWidth), height: Math.ceil(floorHeight) }));
  const context = canvas.getContext("2d");
  let requested = null;
  return (images, time) => {
    const current = images.findLast(([imageTime]) => imageTime <= time + 1e-6) ?? images[0];
    if (current === requested) return;
    requested = current;
    if (!current) return context.clearRect(0, 0, canvas.width, canvas.height);
    const image = new Image();
    image.onload = () => {
      if (current !== requested) return;
      const { x, y, width, height } = toFloorBox(current[2] ?? run.extent);
      context.clearRect(0, 0, canvas.width, canvas.height);
      context.drawImage(image, x, y, width, height);
    };
    image.src = current[1];
  };
}

// Returns drawFloor(position, selectedIndex). Between whole frames, the robots' positions are interpolated.
function makePlayback(container, selectRobot) {
  const { streamlines, robotLayer, overlay, updateSources } = makeFloor(container, "max(320px, 100vh - 290px)");
  const [showPlume, showBelief] = [makeImageLayer(container), makeImageLayer(container)];
  const roleShapes = [makePolygon(24, robotSize), makePolygon(6, 1.1 * robotSize), `M${-robotSize} ${-robotSize}H${robotSize}V${robotSize}H${-robotSize}Z`];
  const trails = run.robots.map(() => appendSvg(robotLayer, "path", { class: "trail" }));
  const bestMarkers = run.robots.map(() => appendSvg(robotLayer, "circle", { r: 6 }));
  const bodies = run.robots.map((robot, index) => {
    const body = appendSvg(robotLayer, "g", { class: "robot" });
    appendSvg(body, "path");
    appendSvg(body, "path", { d: `M0 0H${robotSize}` });
    appendSvg(body, "title", {}, `robot ${robot.index}`);
    body.onclick = () => selectRobot(index);
    return body;
  });
  const windArrow = appendSvg(overlay, "path", { class: "arrow", d: `M${robotSize} 0h50m-13 -9l13 9l-13 9` });
  const declarations = run.declarations.map(([time, event, x, y]) =>
    [time, appendSvg(overlay, "path", { class: `mark ${event}`, d: makePolygon(4, 11), transform: `translate(${toFloorPoint(x, y)})` })]);
  const labels = run.robots.map((robot) => appendSvg(overlay, "text", { class: "robot-label", x: 0.8 * robotSize, y: -0.8 * robotSize }, robot.index));

  function drawRobot(robot, index, position, isSelected) {
    const frame = Math.floor(position);
    const [niche, role, best, bestX, bestY] = robot.beacon.map((column) => column[frame]);
    const colour = getNicheColour(niche);
    const firstFrame = isChecked("show-paths") ? 0 : Math.max(0, frame - Math.ceil(run.frameCount / 8));
    setAttributes(trails[index], { stroke: colour, d: makePathData(firstFrame, frame, (other) => getRobotPoint(robot, other)) });
    const [cx, cy] = toFloorPoint(bestX, bestY);
    setVisible(setAttributes(bestMarkers[index], { cx, cy, fill: colour }), isChecked("show-bests") && best > 0);
    let poseFrame = frame;
    while (poseFrame >= 0 && robot.pose[0][poseFrame] === null) poseFrame--;
    setVisible(bodies[index], poseFrame >= 0);
    setVisible(labels[index], poseFrame >= 0 && (isSelected || run.robots.length <= MAX_LABELLED_ROBOTS));
    if (poseFrame < 0) return;
    const start = getRobotPoint(robot, poseFrame);
    const end = (poseFrame === frame && frame + 1 < run.frameCount && getRobotPoint(robot, frame + 1)) || start;
    const translation = `translate(${start.map((value, axis) => value + (end[axis] - value) * (position - frame))})`;
    const classes = `robot${isSelected ? " selected" : ""}${poseFrame < frame ? " lost" : ""}`;
    setAttributes(bodies[index], { class: classes, fill: colour, transform: `${translation} ${formatRotation(robot.pose[2][poseFrame])}` });
    setAttributes(bodies[index].firstChild, { d: roleShapes[role] ?? roleShapes[0] });
    setAttributes(labels[index], { transform: translation });
    const [u, v] = robot.wind.map((column) => column[frame]);
    if (isSelected && (u || v))
      setVisible(setAttributes(windArrow, { transform: `${translation} ${formatRotation(Math.atan2(v, u))}` }), isChecked("show-wind"));
  }

  return (position, selectedIndex) => {
    const time = getFrameTime(position);
    showPlume(isChecked("show-plume") ? run.plume : [], time);
    showBelief(isChecked("show-belief") ? run.robots[selectedIndex].belief : [], time);
    setVisible(streamlines, isChecked("show-streamlines"));
    updateSources(time);
    for (const [declarationTime, node] of declarations) setVisible(node, declarationTime <= time + 1e-6);
    setVisible(windArrow, false);
    run.robots.forEach((robot, index) => drawRobot(robot, index, position, index === selectedIndex));
  };
}

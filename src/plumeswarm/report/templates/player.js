// The playback position, in frames, and the selected robot. Everything on the page follows them.
const DEFAULT_PLAY_SECONDS = 30;
const lastFrame = run.frameCount - 1;
let position = 0, selectedIndex = 0, isPlaying = false, previousTimestamp = null, animationRequest = 0;

const drawFloor = makePlayback(getElement("floor"), selectRobot);
const robotButtons = run.robots.map((robot, index) => {
  const button = appendHtml(getElement("robot-buttons"), "button", robot.index);
  button.onclick = () => selectRobot(index);
  return button;
});

function formatReadings(robot, frame) {
  const [[x, y], logGas] = [robot.pose.map((column) => column[frame]), robot.logGas[frame]];
  const [speed, degrees] = [getWindSpeed(robot, frame), getWindDegrees(robot, frame)];
  return {
    position: x === null ? null : `${x.toFixed(2)}, ${y.toFixed(2)} m`,
    gas: logGas === null ? null : `${logGas <= run.logGasRange[0] ? "≤ " : ""}${formatNumber(10 ** logGas)} ppm`,
    wind: speed === null ? null : `${speed.toFixed(2)} m/s${degrees === null ? "" : `, to ${formatDegrees(degrees)}`}`,
  };
}

function renderFrame() {
  const [frame, time] = [Math.floor(position), getFrameTime(position)];
  getElement("time").value = frame;
  getElement("clock").value = `${time.toFixed(1)} s`;
  drawFloor(position, selectedIndex);
  for (const chart of document.querySelectorAll(".chart")) chart.showTime(time);
  robotButtons.forEach((button, index) => {
    button.style.setProperty("--niche", getNicheColour(run.robots[index].beacon[0][frame]));
    button.setAttribute("aria-pressed", index === selectedIndex);
  });
  const readings = getElement("readings");
  readings.replaceChildren();
  for (const [name, value] of Object.entries(formatReadings(run.robots[selectedIndex], frame))) {
    appendHtml(readings, "dt", name);
    appendHtml(readings, "dd", value ?? "missing");
  }
}

function setPosition(newPosition) {
  position = Math.min(Math.max(newPosition, 0), lastFrame);
  renderFrame();
}

function selectRobot(index) {
  selectedIndex = index;
  drawCharts(selectedIndex, (timeFraction) => setPosition(Math.round(timeFraction * lastFrame)), selectRobot);
  renderFrame();
}

function selectEvent([time, robotIndex]) {
  const index = run.robots.findIndex((robot) => robot.index === robotIndex);
  setPlaying(false);
  if (index >= 0) selectRobot(index);
  setPosition(Math.ceil((time / run.duration) * lastFrame - 1e-3));
  getElement("floor").scrollIntoView({ behavior: "smooth", block: "center" });
}

function setPlaying(shouldPlay) {
  [isPlaying, previousTimestamp] = [shouldPlay, null];
  getElement("play").textContent = isPlaying ? "Pause" : "Play";
  cancelAnimationFrame(animationRequest);
  if (isPlaying) animationRequest = requestAnimationFrame(onAnimationFrame);
}

function onAnimationFrame(timestamp) {
  const elapsedSeconds = (timestamp - (previousTimestamp ?? timestamp)) / 1000;
  previousTimestamp = timestamp;
  setPosition(position + (elapsedSeconds * getElement("rate").value * lastFrame) / run.duration);
  if (position >= lastFrame) setPlaying(false);
  else animationRequest = requestAnimationFrame(onAnimationFrame);
}

const defaultRate = Math.max(1, roundStep(run.duration / DEFAULT_PLAY_SECONDS));
for (const rate of new Set([1, 2, 5, 10, 20, 50, 100, defaultRate]))
  getElement("rate").add(new Option(`${rate}×`, rate, rate === defaultRate, rate === defaultRate));
getElement("play").onclick = () => {
  if (position >= lastFrame) position = 0;
  setPlaying(!isPlaying);
};
getElement("time").oninput = () => setPosition(Number(getElement("time").value));
for (const checkbox of document.querySelectorAll(".layers input")) checkbox.onchange = renderFrame;
document.querySelectorAll("#events tbody tr").forEach((row, index) => {
  row.tabIndex = 0;
  row.onclick = () => selectEvent(run.events[index]);
  row.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    row.click();
  };
});
if (getElement("distance-from")) getElement("distance-from").onchange = () => selectRobot(selectedIndex);
window.onresize = () => selectRobot(selectedIndex);
document.querySelectorAll(".map").forEach(drawGasMap);
selectRobot(0);

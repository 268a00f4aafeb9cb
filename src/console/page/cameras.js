// The cameras view: a tile for each camera, with its picture, state and commands.

import { badge, button, html, isStale, link, refreshPicture, sendCommand, renderIfChanged, time, toast } from "./common.js";

const SNOOZES = { "15 minutes": 900, "1 hour": 3600, "4 hours": 14400, "8 hours": 28800 };
const FAULTS = {
  no_video: "No video",
  unauthorized: "Login refused",
  frozen: "Picture frozen",
  covered: "Lens covered",
  blurred: "Out of focus",
  moved: "Moved: reset to accept",
  too_dark: "Too dark",
  overloaded: "Box overloaded",
  detector: "Detector failing",
  storage: "Disk failing",
  delivery: "Broker refuses events",
};

function badges(camera) {
  const { fire, smoke, faults, snoozed_until } = camera;
  const all = [
    fire && badge("FIRE", "alarm"),
    smoke && badge("SMOKE", "alarm"),
    ...faults.map((reason) => badge(FAULTS[reason] ?? reason, "fault")),
    snoozed_until && badge(`Snoozed until ${time(snoozed_until)}`, "fault"),
  ].filter(Boolean);
  if (all.length) return all;
  return isStale(camera) ? badge("Waiting for video") : badge("Watching", "good");
}

function controls({ id, snoozed_until }, poll) {
  const command = (label, action, done) => button(label, () => sendCommand(id, { action }, done).then(poll));
  const onchange = ({ target }) => {
    const length = target.value;
    target.value = "";
    sendCommand(id, { action: "snooze", seconds: SNOOZES[length] }, `no alarms for ${length}`).then(poll, (error) => toast(error.message));
  };
  const choices = Object.keys(SNOOZES).map((length) => html("option", {}, length));
  return [
    command("Reset", "reset", "reset; a fire that still burns alarms again"),
    snoozed_until
      ? command("Resume", "resume", "alarms are back on")
      : html("select", { "aria-label": "Snooze", onchange }, html("option", { value: "" }, "Snooze"), choices),
    command("Drill", "test", "a test alarm is on its way"),
    html("a", { class: "button", href: link("zones", { camera: id }) }, "Zones"),
  ];
}

function tile(id, poll) {
  const picture = html("img", { class: "thumb", alt: "" });
  const [state, actions] = [html("span", { class: "row" }), html("div", { class: "row" })];
  const element = html(
    "section",
    { class: "card", "aria-label": id },
    html("a", { href: link("incidents", { camera: id }), "aria-label": `Incidents at ${id}` }, picture),
    html("div", { class: "stack" }, html("div", { class: "row" }, html("h2", {}, id), state), actions),
  );
  const update = (camera) => {
    const { fire, smoke, faults, snoozed_until } = camera;
    element.classList.toggle("burning", fire || smoke);
    element.classList.toggle("faulty", faults.length > 0);
    renderIfChanged(state, [fire, smoke, faults, snoozed_until, isStale(camera)], () => badges(camera));
    renderIfChanged(actions, Boolean(snoozed_until), () => controls(camera, poll));
  };
  return { element, picture, update };
}

export function camerasView(_, poll) {
  const element = html("div", { class: "grid" });
  let tiles = [];
  const update = async ({ cameras }) => {
    const ids = cameras.map((camera) => camera.id);
    renderIfChanged(element, ids, () => (tiles = ids.map((id) => tile(id, poll))).map((each) => each.element));
    cameras.forEach((camera, index) => tiles[index].update(camera));
    cameras.forEach((camera, index) => refreshPicture(tiles[index].picture, camera, false));
  };
  return { element, update };
}

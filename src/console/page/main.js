// Routes between the views, and polls the daemon for all of them.

import { camerasView } from "./cameras.js";
import { api, html, link, renderIfChanged } from "./common.js";
import { incidentView, incidentsView } from "./incidents.js";
import { zonesView } from "./zones.js";

const POLL_MS = 1500;
const VIEWS = { cameras: camerasView, incidents: incidentsView, incident: incidentView, zones: zonesView };
const main = document.querySelector("main");
let view = null;
let timer;

function banners(overview) {
  if (!overview) return [["fault", "firewatchd does not answer. What is shown here is out of date."]];
  const alarms = overview.cameras.filter((camera) => camera.fire || camera.smoke);
  const found = alarms.slice(0, 3).map(({ id, fire }) => ["alarm", `${fire ? "Fire" : "Smoke"} at ${id}: see the evidence`, { camera: id, kind: fire ? "fire" : "smoke" }]);
  if (alarms.length > 3) found.push(["alarm", `${alarms.length - 3} more camera(s) are in alarm.`]);
  if (overview.broker_connected === false) found.push(["fault", "The broker is not connected, so alarms are waiting here."]);
  if (overview.broker_connected === null) found.push(["quiet", "No broker is configured, so alarms show only here and in the log."]);
  return found;
}

async function poll() {
  const overview = await api("cameras").catch(() => null);
  const lines = banners(overview);
  renderIfChanged(document.getElementById("banners"), lines, () =>
    lines.map(([kind, text, incident]) =>
      html(incident ? "a" : "div", { class: kind, href: incident && link("incident", incident) }, text),
    ),
  );
  if (overview) {
    document.getElementById("node").textContent = `firewatchd on ${overview.node}`;
    document.title = `${lines[0]?.[0] === "alarm" ? "ALARM: " : ""}firewatchd on ${overview.node}`;
    const updated = view;
    if (!document.hidden) await updated.update(overview).then(() => showError(null), (error) => updated === view && showError(error));
  }
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MS);
}

function showError(error) {
  Object.assign(document.getElementById("trouble"), { textContent: error?.message ?? "", hidden: !error });
}

function route() {
  const [name, search] = location.hash.slice(1).split("?");
  const known = Object.hasOwn(VIEWS, name) ? name : "cameras";
  view = VIEWS[known](Object.fromEntries(new URLSearchParams(search)), poll);
  main.replaceChildren(view.element);
  for (const tab of document.querySelectorAll("nav a")) tab.toggleAttribute("aria-current", tab.hash.startsWith(`#${known}`));
  poll();
}

addEventListener("hashchange", route);
document.addEventListener("visibilitychange", poll);
route();

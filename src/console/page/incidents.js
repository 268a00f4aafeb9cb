// The list of incidents, and the evidence for one.

import { api, badge, button, html, link, sendCommand, renderIfChanged, time, toast } from "./common.js";
import { plots } from "./plot.js";

const title = ({ alarm }) => `${alarm.test ? "Drill" : alarm.class === "fire" ? "Fire" : "Smoke"} at ${alarm.camera}`;
const isOpen = ({ latest }) => latest.type !== "cleared";
const file = ({ alarm }, name) => `evidence/${alarm.incident}/${name}`;

function statusRow(incident) {
  const { alarm, latest, is_false } = incident;
  return html(
    "div",
    { class: "row" },
    html("span", { class: "quiet" }, time(alarm.time)),
    isOpen(incident) ? badge("Open", "alarm") : !alarm.test && badge(`Cleared after ${Math.round(latest.duration_s)} s`),
    !alarm.test && badge(`Severity ${latest.severity}`),
    alarm.zone && badge(`Zone ${alarm.zone}`),
    is_false && badge("False alarm", "fault"),
  );
}

function card(incident) {
  const picture = html("img", { class: "thumb", alt: "", loading: "lazy", src: file(incident, "snapshot.jpg") });
  // An alarm can be listed a moment before its snapshot is stored, so a failed picture is tried
  // once more.
  picture.addEventListener("error", () => setTimeout(() => (picture.src += "?again"), 2000), { once: true });
  return html(
    "a",
    { class: "card", href: link("incident", { id: incident.alarm.incident }) },
    picture,
    html("div", { class: "stack" }, html("h2", {}, title(incident)), statusRow(incident)),
  );
}

export function incidentsView({ camera, before }) {
  const [filter, list, more] = [html("div", { class: "row" }), html("div", { class: "grid" }), html("div", { class: "row" })];
  const onchange = ({ target }) => (location.hash = link("incidents", { camera: target.value }));
  const update = async ({ cameras }) => {
    const ids = cameras.map(({ id }) => id);
    const choice = (id) => html("option", { value: id, selected: id === camera }, id);
    renderIfChanged(filter, ids, () => html("select", { "aria-label": "Camera", onchange }, html("option", { value: "" }, "All cameras"), ids.map(choice)));
    const page = await api("incidents", { camera, before });
    renderIfChanged(list, page, () => (page.length ? page.map(card) : html("p", { class: "quiet" }, before ? "No older incidents." : "No incidents.")));
    const last = page.length >= 30 && page.at(-1).number;
    renderIfChanged(more, last, () => last && html("a", { class: "button", href: link("incidents", { camera, before: last }) }, "Older"));
  };
  return { element: html("div", { class: "stack" }, filter, list, more), update };
}

function clip(incident) {
  const src = file(incident, "clip.mp4");
  const note = html("a", { href: src, download: `${incident.alarm.incident}.mp4` }, "Download the clip");
  const onerror = () => note.append(" (this browser can't play its format)");
  return [html("video", { src, controls: true, autoplay: true, loop: true, playsinline: true, onerror, onloadstart: (e) => (e.target.muted = true) }), note];
}

function actions(incident, poll) {
  const { camera, incident: id, test } = incident.alarm;
  const markFalse = async () => {
    if (!confirm("Was there really no fire or smoke? Its frames will be kept, to teach a model that there was none.")) return;
    const { negatives } = await api(`incidents/${id}/false`, {}, "POST");
    toast(`Marked false; ${negatives} frame(s) kept for training.`);
    location.hash = link("zones", { camera, propose: id });
  };
  return [
    isOpen(incident) && button("Reset", () => sendCommand(camera, { action: "reset" }, "reset").then(poll)),
    !test && button("False alarm", markFalse),
  ];
}

/**
 * The view of one incident. Given `camera` and `kind` instead of `id`, it shows that camera's open fire or smoke
 * incident.
 */
export function incidentView({ id, camera, kind }, poll) {
  const [head, snapshot, video, graphs] = [0, 1, 2, 3].map(() => html("div", { class: "stack" }));
  const buttons = html("div", { class: "row" });
  const update = async () => {
    if (!id) {
      const page = await api("incidents", { camera });
      id = page.find((each) => isOpen(each) && each.alarm.class === kind)?.alarm.incident;
      if (!id) return renderIfChanged(head, null, () => "That alarm has cleared, or the disk could not store it.");
      history.replaceState(null, "", link("incident", { id }));
    }
    const incident = await api(`incidents/${encodeURIComponent(id)}`);
    const { alarm, latest, is_false, evidence, trace } = incident;
    const isNew = Date.now() - new Date(alarm.time) < 30000;
    const absent = (what) => !alarm.test && html("p", { class: "quiet" }, isNew ? `The ${what} is on its way.` : `No ${what} is stored.`);
    renderIfChanged(head, [latest, is_false], () => [html("h1", {}, title(incident)), statusRow(incident)]);
    renderIfChanged(buttons, isOpen(incident), () => actions(incident, poll));
    renderIfChanged(snapshot, evidence.snapshot || [isNew], () => (evidence.snapshot ? html("img", { alt: "Snapshot", src: file(incident, "snapshot.jpg") }) : absent("snapshot")));
    renderIfChanged(video, evidence.clip || [isNew], () => (evidence.clip ? clip(incident) : absent("clip")));
    renderIfChanged(graphs, trace, () => trace?.length > 1 && html("div", { class: "pair" }, plots(trace)));
  };
  return { element: html("div", { class: "stack" }, head, html("div", { class: "pair" }, snapshot, video), buttons, graphs), update };
}

// The zone editor, in which the user draws zones on a camera's live picture. Changes apply only
// once saved.

import { api, button, html, refreshPicture, svg, toast } from "./common.js";

const CLASSES = ["fire", "smoke"];
const ARROW_KEY_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const toFraction = (value) => Math.round(1000 * Math.min(1, Math.max(0, value))) / 1000;
const listOf = (value) => [value ?? []].flat();
const field = (label, input) => html("label", { class: "field" }, html("small", {}, label), input);

/** The form for one zone. Each input changes the `zone` object directly, and then calls `changed`. */
function form(zone, changed) {
  const text = (value, placeholder, store) => html("input", { value, placeholder, oninput: ({ target }) => changed(store(target.value.trim())) });
  const ignores = (name) => {
    const onchange = ({ target }) => changed((zone.ignore = CLASSES.filter((each) => (each === name ? target.checked : listOf(zone.ignore).includes(each)))));
    return html("label", { class: "row" }, html("input", { type: "checkbox", checked: listOf(zone.ignore).includes(name), onchange }), `Ignore ${name}`);
  };
  const checkboxes = html("div", { class: "row" }, CLASSES.map(ignores));
  const storeWait = (wait) => {
    // A user who sets a wait expects an alarm after it, so the zone stops ignoring fire and smoke.
    if (wait) zone.ignore = [];
    checkboxes.replaceChildren(...CLASSES.map(ignores));
    for (const name of CLASSES) ((zone.rules ??= {})[name] ??= {}).persist = /^[\d.]+$/.test(wait) ? `${wait}s` : wait || undefined;
  };
  const storeHours = (hours) => (zone.schedule = hours ? hours.split(";").filter((entry) => entry.trim()) : undefined);
  return [
    field("Name", text(zone.name, "stove", (name) => (zone.name = name))),
    checkboxes,
    field("Wait this long before an alarm here", text(zone.rules?.fire?.persist, "as on the rest of the picture, or 30s", storeWait)),
    field("Only in these hours", text(listOf(zone.schedule).join(";"), "always, or mon-fri 07:00-17:00; sat", storeHours)),
  ];
}

export function zonesView({ camera, propose }) {
  let [configured, drawn, chosen, version] = [[], [], null, null];
  const picture = html("img", { alt: `The picture from ${camera}`, draggable: "false" });
  const [handles, cards, note] = [html("div"), html("div", { class: "stack" }), html("p", { class: "quiet", role: "status" })];
  const changed = () => (note.textContent = "Not saved yet.");
  const pointAt = ({ clientX, clientY }) => {
    const { left, top, width, height } = picture.getBoundingClientRect();
    return [toFraction((clientX - left) / width), toFraction((clientY - top) / height)];
  };
  const addCorner = (event) => {
    if (!chosen) addZone();
    chosen.points.push(pointAt(event));
    changed(draw());
  };
  const outlines = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", onclick: addCorner });

  function drawOutlines() {
    const outline = (zone, kind) => svg("polygon", { class: kind, points: zone.points.join(" ") }, svg("title", {}, zone.name));
    outlines.replaceChildren(...configured.map((zone) => outline(zone, "fixed")), ...drawn.map((zone) => outline(zone, zone === chosen && "chosen")));
  }

  function handle(point, index) {
    const element = html("button", { class: "handle", "aria-label": `Corner ${index + 1}` });
    const place = () => Object.assign(element.style, { left: `${100 * point[0]}%`, top: `${100 * point[1]}%` });
    const move = (to) => changed(point.splice(0, 2, ...to), place(), drawOutlines());
    element.onpointerdown = ({ pointerId }) => element.setPointerCapture(pointerId);
    element.onpointermove = (event) => element.hasPointerCapture(event.pointerId) && move(pointAt(event));
    element.onkeydown = (event) => {
      if (!ARROW_KEY_STEPS[event.key]) return;
      event.preventDefault();
      move(point.map((value, axis) => toFraction(value + ARROW_KEY_STEPS[event.key][axis] / 200)));
    };
    place();
    return element;
  }

  function card(zone) {
    const choose = (next) => draw((chosen = next));
    if (zone !== chosen) return button(`Edit ${zone.name}`, () => choose(zone));
    const undo = button("Undo corner", () => changed(zone.points.pop(), draw()));
    const remove = button("Delete zone", () => changed((drawn = drawn.filter((other) => other !== zone)), choose(null)));
    return html("div", { class: "card chosen" }, html("div", { class: "stack" }, form(zone, changed), html("div", { class: "row" }, undo, remove)));
  }

  function draw() {
    drawOutlines();
    handles.replaceChildren(...(chosen?.points.map(handle) ?? []));
    const fixed = configured.map(({ name }) => html("small", {}, `${name} (dashed) is in the config file.`));
    cards.replaceChildren(...drawn.map(card), ...fixed);
  }

  function addZone(zone = { name: "zone", points: [], ignore: ["fire"] }) {
    const isTaken = (name) => [...configured, ...drawn].some((other) => other.name === name);
    let number = 1;
    while (isTaken(`${zone.name} ${number}`)) number += 1;
    drawn.push((chosen = { ...zone, name: `${zone.name} ${number}` }));
  }

  async function save() {
    await api("zones", { camera }, "PUT", { was: version, zones: drawn });
    ({ drawn, version } = await api("zones", { camera }));
    draw((chosen = null));
    toast((note.textContent = "Saved. The zones apply now."));
  }

  async function load() {
    ({ configured, drawn, version } = await api("zones", { camera }));
    note.textContent = "Tap the picture at each corner of a new zone. Drag a corner to move it.";
    if (propose) {
      addZone((await api(`incidents/${encodeURIComponent(propose)}`)).proposal);
      note.textContent = "This zone would have hidden the alarm, and will hide a real fire inside it too. Nothing is masked until you save.";
    }
    draw();
  }

  const buttons = html("div", { class: "row" }, button("Save zones", save, { class: "primary" }), button("New zone", () => draw(addZone())));
  const editor = html("div", { class: "editor" }, html("div", { class: "canvas" }, picture, outlines, handles), html("div", { class: "stack" }, note, cards, buttons));
  const update = async ({ cameras }) => {
    if (!version) await load();
    const own = cameras.find(({ id }) => id === camera);
    if (own) refreshPicture(picture, own, true);
  };
  return { element: html("div", { class: "stack" }, html("h1", {}, `Zones of ${camera}`), editor), update };
}

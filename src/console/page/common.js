// Helpers that every view uses. Text enters the page only as text nodes, so a name can't inject
// markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));
export const link = (view, values = {}) => `#${view}?${query(values)}`;
export const badge = (text, kind = "") => html("span", { class: `badge ${kind}` }, text);
export const time = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export async function api(path, values = {}, method = "GET", body = undefined) {
  // The URL is built in full, because fetch rejects a relative URL if the page's address holds a
  // password.
  const response = await fetch(new URL(`api/${path}?${query(values)}`, location.origin + location.pathname), {
    method,
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(method === "GET" ? 8000 : 60000),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

let toastTimer;
export function toast(text) {
  const output = document.getElementById("toast");
  Object.assign(output, { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (output.hidden = true), 6000);
}

export async function sendCommand(camera, command, done) {
  await api("command", { camera }, "POST", command);
  toast(`${camera}: ${done}`);
}

/** A button that is disabled while its action runs, and shows the error if the action fails. */
export function button(label, action, attributes = {}) {
  const onclick = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    try {
      await action();
    } catch (error) {
      toast(error.message);
    }
    currentTarget.disabled = false;
  };
  return html("button", { type: "button", onclick, ...attributes }, label);
}

/** Redraws `parent` only when `state` has changed, so that focus and taps are not lost. */
export function renderIfChanged(parent, state, draw) {
  const key = JSON.stringify(state ?? null);
  if (parent.dataset.shown === key) return;
  parent.dataset.shown = key;
  parent.replaceChildren(...[draw()].flat().filter(Boolean));
}

export const isStale = ({ picture_age_s }) => picture_age_s == null || picture_age_s > 15;

/** Loads the camera's latest picture into `image`, if the picture is new and the image is on screen. */
export function refreshPicture(image, camera, large) {
  image.classList.toggle("stale", isStale(camera));
  const { top, bottom } = image.getBoundingClientRect();
  const isOnScreen = bottom >= 0 && top <= innerHeight;
  if (!isOnScreen || !image.complete || camera.picture_age_s == null || image.dataset.frame == camera.frames) return;
  image.dataset.frame = camera.frames;
  image.src = `api/picture?${query({ camera: camera.id, large, frame: camera.frames })}`;
}

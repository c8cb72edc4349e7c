// Keeps a page current, and adds a few keys. Every page works without it.

const link = document.getElementById("link");
/** What the server last sent for each live part, by id. */
const sent = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
/** @type {EventSource | undefined} */
let events;
let isFetching = false;
let isStale = false;

/** @param {string} words */
function say(words) {
  if (link) link.textContent = words;
}

/**
 * Whether replacing a part would take something from the reader: what they have typed, chosen or
 * selected, or the button that they are about to press.
 * @param {Element} part
 */
function isInUse(part) {
  const selection = document.getSelection();
  const hasSelection = !!selection && !selection.isCollapsed && part.contains(selection.anchorNode);
  const isTyped = [...part.querySelectorAll("input"), ...part.querySelectorAll("textarea")].some((input) => input.value !== input.defaultValue);
  const isChosen = [...part.querySelectorAll("select")].some((select) => select.selectedIndex > 0);
  return hasSelection || isTyped || isChosen || part.querySelector("input:focus, select:focus, footer:hover, :active") !== null;
}

/**
 * @param {Element} part
 * @param {Element} fresh
 */
function replace(part, fresh) {
  /** @param {Element} within */
  const stops = (within) => [...within.querySelectorAll("a, button, summary, pre")];
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const twin = stops(fresh).find((stop) => (focused?.id ? stop.id === focused.id : stop.isEqualNode(focused)));
  const folds = [...part.querySelectorAll("details[id]")].map((old) => ({
    id: old.id,
    isOpen: old.hasAttribute("open"),
    top: old.querySelector("pre")?.scrollTop ?? 0,
  }));
  part.replaceChildren(...fresh.childNodes);
  for (const { id, isOpen, top } of folds) {
    const fold = document.getElementById(id);
    fold?.toggleAttribute("open", isOpen);
    fold?.querySelector("pre")?.scrollTo(0, top);
  }
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

async function refresh() {
  const reply = await fetch(location.href, { headers: { "tidings-refresh": "1" } });
  if (reply.status === 401) return location.reload();
  if (!reply.ok) return say("Out of date");
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.innerHTML !== sent.get(part.id) && !isInUse(part)) {
      sent.set(part.id, fresh.innerHTML);
      replace(part, fresh);
    }
  }
  say("");
}

async function look() {
  isStale = true;
  if (isFetching) return;
  isFetching = true;
  while (isStale) {
    isStale = false;
    await refresh().catch(() => say("Offline"));
  }
  isFetching = false;
}

// A browser allows six connections to a host, so a tab that nobody sees gives its own up.
function follow() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource("/sources/live");
  events.onmessage = look;
  events.onerror = () => (events?.readyState === EventSource.CLOSED ? setTimeout(follow, 5000) && look() : say("Offline"));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll(".list li a")];
  const focused = rows.findIndex((row) => row === document.activeElement);
  const at = focused >= 0 ? focused : rows.findIndex((row) => row.hasAttribute("aria-current"));
  const target = { "/": document.getElementById("search"), j: rows[at + 1], k: rows[at - 1] }[event.key];
  if (target instanceof HTMLElement) {
    event.preventDefault();
    target.focus();
  }
}

document.addEventListener("visibilitychange", follow);
document.addEventListener("keydown", onKey);
const current = document.querySelector(".reading .list [aria-current]");
if (current instanceof HTMLElement) current.closest(".list")?.scrollTo(0, current.offsetTop - innerHeight / 2);
follow();

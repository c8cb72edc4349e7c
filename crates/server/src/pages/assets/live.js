// Keeps a page current, sends its forms in place, and adds a few keys. Every page works without it.

import { morph } from "./morph.js";

const OWN = { "tidings-script": "1" };
const AWAY = "Tidings is not running, or is out of reach.";
/** A second press within this time and distance is the rest of a double click. */
const DOUBLE = { ms: 600, pixels: 10 };
const GOOD_NEWS_MS = 10_000;

const link = /** @type {HTMLElement} */ (document.getElementById("link"));
const banner = /** @type {HTMLElement} */ (document.getElementById("banner"));
/** @type {EventSource | undefined} */
let events;
/** @type {{x: number, y: number} | undefined} */
let pointer;
let isTouched = matchMedia("(pointer: coarse)").matches;
let lastClick = { x: 0, y: 0, at: -Infinity };
/** @type {WeakMap<HTMLFormElement, number>} */
const pressedAt = new WeakMap();
/** The button that the banner answers, and whether what it says still holds. */
let told = { button: /** @type {HTMLElement | null} */ (null), holds: () => true };
/** @type {Document | undefined} The newest copy of the page, while some of it is held back. */
let heldBack;
let looking = Promise.resolve();
let isLookQueued = false;

/** What a click would do now. */
function aim() {
  const button = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest("button");
  if (!button?.form) return "";
  const fields = [...button.form.querySelectorAll("[type=hidden]")].map((field) => field.getAttribute("value"));
  // A switch does the opposite each time, and is still the same switch.
  return JSON.stringify([button.id, button.value, button.role ?? [button.form.getAttribute("action"), fields]]);
}

/**
 * Holds back each part that would put another button under the pointer. A finger may be over any
 * button, so unless it has just asked for the change, none may move.
 * @param {Document} page
 */
function show(page, isAsked = document.querySelector("[aria-busy]") !== null) {
  heldBack = undefined;
  const nearFinger = isTouched && !isAsked ? [...document.querySelectorAll("main form[method] button")] : [];
  const places = () => nearFinger.map((button) => button.getBoundingClientRect().top).join();
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    if (!part || part.isEqualNode(fresh)) continue;
    const [before, aimed, placed] = [part.cloneNode(true), aim(), places()];
    morph(part, fresh);
    if (![aimed, ""].includes(aim()) || places() !== placed) {
      const added = [...part.querySelectorAll("[data-stays]")].filter((card) => !contains(before, card));
      added.forEach((card) => card.remove());
      morph(part, before);
      heldBack = page;
    }
  }
  const how = isTouched ? "Tap here to see it." : "It is shown when you move the pointer.";
  link.textContent = heldBack ? `There is news. ${how}` : "";
  if (!told.holds()) banner.replaceChildren();
}

/**
 * @param {Node} part
 * @param {Element} card
 */
function contains(part, card) {
  return part instanceof Element && part.querySelector(`#${CSS.escape(card.id)}`) !== null;
}

async function refresh() {
  isLookQueued = false;
  const reply = await fetch(location.href, { headers: OWN });
  if (reply.status === 401) return location.reload();
  if (!reply.ok) throw new Error(reply.statusText);
  show(new DOMParser().parseFromString(await reply.text(), "text/html"));
}

function sayAway() {
  link.textContent = `${AWAY} This page is out of date.`;
}

/** Resolves once the page shows all that had happened when it was called. */
function look() {
  if (!isLookQueued) looking = looking.then(refresh).catch(sayAway);
  isLookQueued = true;
  return looking;
}

// A browser allows six connections to a host, so a tab that nobody sees gives its own up.
function follow() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource("/sources/live");
  events.onmessage = look;
  events.onerror = () => (events?.readyState === EventSource.CLOSED ? setTimeout(follow, 5000) && look() : sayAway());
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Promise<Element>} What the banner is to say.
 */
async function send(form, button) {
  const fields = [...new FormData(form, button)].map(([name, value]) => [name, String(value)]);
  const request = { method: "POST", headers: OWN, body: new URLSearchParams(fields) };
  const reply = await fetch(form.getAttribute("action") ?? "", request).catch(() => undefined);
  if (reply?.status === 401) location.reload();
  const page = new DOMParser().parseFromString((await reply?.text().catch(() => "")) ?? "", "text/html");
  const unanswered = { className: "flash bad away", textContent: `${AWAY} Look whether that was done once it is back.` };
  return page.querySelector(".flash") ?? Object.assign(document.createElement("p"), unanswered);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function press(form, button) {
  button?.setAttribute("aria-busy", "true");
  const origin = banner.contains(form) ? told.button : button;
  const flash = await send(form, button);
  const isGood = flash.matches(".good");
  if (isGood) history.replaceState(null, "", String(new FormData(form).get("back")));
  await look();
  button?.removeAttribute("aria-busy");

  const item = origin?.closest("[data-state]");
  const state = item?.getAttribute("data-state");
  const holds = () => !flash.matches(".away") && item?.getAttribute("data-state") === state;
  const hadFocus = banner.contains(document.activeElement);
  told = { button: origin, holds };
  banner.className = pointer && pointer.y > innerHeight / 2 ? "above" : "below";
  banner.replaceChildren(flash);
  if (flash instanceof HTMLElement && flash.querySelector("form")) flash.focus();
  else if (hadFocus) origin?.focus();
  if (isGood) setTimeout(() => flash.remove(), GOOD_NEWS_MS);
}

/** @param {SubmitEvent} event */
function onSubmit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.getAttribute("action")?.startsWith("/sources/do/")) return;
  event.preventDefault();
  const isRepeat = event.timeStamp - (pressedAt.get(form) ?? -Infinity) < DOUBLE.ms;
  if (isRepeat || form.querySelector("[aria-busy]") || form.closest("[aria-disabled]")) return;
  pressedAt.set(form, event.timeStamp);
  press(form, event.submitter);
}

/** @param {MouseEvent} event */
function onClick(event) {
  const button = event.target instanceof Element ? event.target.closest("button, #close") : null;
  if (!button) return;
  const isNear = Math.hypot(event.x - lastClick.x, event.y - lastClick.y) < DOUBLE.pixels;
  const isRepeat = event.detail > 0 && isNear && event.timeStamp - lastClick.at < DOUBLE.ms;
  if (event.detail > 0) lastClick = { x: event.x, y: event.y, at: event.timeStamp };
  if (isRepeat || button.id === "close") event.preventDefault();
  if (!isRepeat && button.id === "close") {
    banner.replaceChildren();
    told.button?.focus({ preventScroll: true });
  }
}

/** @param {PointerEvent} event */
function onPointer(event) {
  isTouched = event.pointerType === "touch";
  pointer = isTouched || event.type === "pointerleave" ? undefined : { x: event.x, y: event.y };
  if (heldBack && !isTouched && !aim()) show(heldBack);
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
document.addEventListener("submit", onSubmit);
document.addEventListener("click", onClick);
link.addEventListener("click", () => heldBack && show(heldBack, true));
document.addEventListener("keydown", onKey);
document.addEventListener("pointermove", onPointer);
document.documentElement.addEventListener("pointerleave", onPointer);
const current = document.querySelector(".reading .list [aria-current]");
if (current instanceof HTMLElement) current.closest(".list")?.scrollTo(0, current.offsetTop - innerHeight / 2);
follow();

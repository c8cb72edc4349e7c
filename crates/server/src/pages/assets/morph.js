// Changes a part of the page into a fresh copy of it, keeping every element that can be kept.
// So focus, scroll, open folds and what has been typed all stay.

/** The reader's or the script's, not the server's. */
const KEPT = ["open", "aria-busy"];

/**
 * Not `.id`, which on a form is its field of that name.
 * @param {Node} node
 */
const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

/**
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (KEPT.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function morphChildren(old, fresh) {
  const order = [...old.childNodes];
  const spare = [...order];
  const wanted = [...fresh.childNodes].map((child) => {
    const at = spare.findIndex((other) => other.nodeName === child.nodeName && idOf(other) === idOf(child));
    if (at < 0) return document.importNode(child, true);
    const [twin] = spare.splice(at, 1);
    morph(twin, child);
    return twin;
  });
  if (old.hasAttribute("data-keeps-order")) {
    /** @param {ChildNode} node */
    const rank = (node) => (order.includes(node) ? order.indexOf(node) : order.length);
    wanted.sort((a, b) => rank(a) - rank(b));
  }
  // A card that has been dealt with keeps its place, so that no other moves into it.
  const staying = new Set();
  for (const node of spare) {
    if (node instanceof Element && node.hasAttribute("data-stays")) {
      node.setAttribute("aria-disabled", "true");
      staying.add(node);
    } else node.remove();
  }
  let place = old.firstChild;
  for (const node of wanted) {
    while (place && staying.has(place)) place = place.nextSibling;
    if (node === place) place = place.nextSibling;
    else old.insertBefore(node, place);
  }
}

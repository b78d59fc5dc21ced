// Brings the page up to date without replacing it.

// These attributes are the reader's or the scripts' doing, so a new rendering leaves them alone.
const ownAttributes = ["open", "aria-busy", "aria-disabled"];

/**
 * Makes node look like fresh. It keeps every element that it can, and with them the
 * focus, the selection and what has been typed. Elements marked data-own stay as they are.
 * @param {Node} node
 * @param {Node} fresh
 */
export function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node instanceof Element) {
    morphAttributes(node, fresh);
    morphChildren(node, fresh);
  } else {
    node.nodeValue = fresh.nodeValue;
  }
}

/**
 * @param {Element} node
 * @param {Element} fresh
 */
function morphAttributes(node, fresh) {
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (ownAttributes.includes(name)) continue;
    const value = fresh.getAttribute(name);
    if (value === null) node.removeAttribute(name);
    else if (value !== node.getAttribute(name)) node.setAttribute(name, value);
  }
}

/**
 * @param {Element} node
 * @param {Element} fresh
 */
function morphChildren(node, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const byID = new Map();
  for (const child of [...node.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) byID.set(child.id, child);
    else child.remove();
  }
  let place = served(node.firstChild);
  for (const child of [...fresh.childNodes]) {
    let kept = byID.get(child.id);
    if (!child.id && !place?.id && place?.nodeName === child.nodeName) kept = place;
    // Moving an element would blur it, so what has no id makes way.
    while (kept && place && place !== kept && !place.id) place = removed(place);
    if (kept && kept === place) place = served(place.nextSibling);
    else node.insertBefore(kept ?? child, place);
    if (kept) morph(kept, child);
  }
  while (place) place = removed(place);
}

/**
 * Returns the first node from this one on that came from the server.
 * @param {?ChildNode} node
 */
function served(node) {
  while (node instanceof Element && node.hasAttribute("data-own")) node = node.nextSibling;
  return node;
}

/**
 * Removes a node, and returns the next that came from the server.
 * @param {ChildNode} node
 */
function removed(node) {
  const next = served(node.nextSibling);
  node.remove();
  return next;
}

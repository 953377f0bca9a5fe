// Presses on rows of keys: by finger or mouse, by a screen reader, or by the arrow keys from one tab stop.

const CLICK_FOLLOWS_MS = 1000;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** `press` gets the key, and from a pointer its `[x, y]`, from 0 to 1 across the board and down from its top. */
export function onKeyPress(board, press) {
  let held = null;
  let liftedAt = -Infinity;

  function release() {
    if (held) press(held.key, held.tap);
    held = null;
  }

  // Not clicks, since two thumbs that overlap make none. A finger that goes on to scroll is cancelled.
  board.addEventListener("pointerdown", (event) => {
    const key = event.target.closest("button");
    if (!key || event.button !== 0 || isSimulated(event)) return;
    release();
    held = { key, tap: positionOf(event, board), pointer: event.pointerId };
    key.setPointerCapture(event.pointerId);
  });
  board.addEventListener("pointerup", ({ pointerId, timeStamp }) => {
    if (held?.pointer !== pointerId) return;
    liftedAt = timeStamp;
    release();
  });
  board.addEventListener("pointercancel", ({ pointerId }) => held?.pointer === pointerId && (held = null));
  board.addEventListener("mousedown", (event) => event.preventDefault()); // the text keeps the focus
  board.addEventListener("click", ({ target, detail: clicks, timeStamp }) => {
    const key = target.closest("button");
    if (key && (!clicks || timeStamp - liftedAt > CLICK_FOLLOWS_MS)) press(key, null);
  });
  board.addEventListener("keydown", (event) => {
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    neighbour(event.target, ...ARROWS[event.key]).focus();
  });
  board.addEventListener("focusin", ({ target }) => {
    for (const key of board.querySelectorAll("button")) key.tabIndex = key === target ? 0 : -1;
  });
}

/** A screen reader's press has no place of its own, and its click follows. */
const isSimulated = ({ pointerType, width, buttons }) => (pointerType === "touch" ? width < 1 : !buttons);

function positionOf({ clientX, clientY }, board) {
  const { left, top, width, height } = board.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height].map((share) => Math.min(1, Math.max(0, share)));
}

/** Left and right go on into the next row, for those who are not told that there are rows. */
function neighbour(key, across, down) {
  const row = key.parentElement;
  const all = [...row.parentElement.querySelectorAll("button")];
  if (across) return all[all.indexOf(key) + across] ?? key;
  const next = (down > 0 ? row.nextElementSibling : row.previousElementSibling) ?? row;
  const { left, width } = key.getBoundingClientRect();
  const keys = [...next.children];
  return keys.find((other) => other.getBoundingClientRect().right > left + width / 2 + down) ?? keys.at(-1);
}

// Mouse, touch and keyboard. Whatever is done on one panel happens on all.

const CLICK_SLACK = 4;
const SCROLL_SETTLES_MS = 400;

const KEYS = {
  " ": "play",
  ArrowLeft: "back",
  ArrowRight: "forward",
  n: "now",
  "[": "slower",
  "]": "faster",
  "+": "in",
  "=": "in",
  "-": "out",
  0: "fit",
  f: "fullscreen",
  h: "outcome",
  m: "motion",
  b: "borders",
  t: "towns",
};

let scrolledAt = -Infinity;
addEventListener("scroll", (event) => (scrolledAt = event.timeStamp), true);

/** Hover reads, drag pans or draws a box, a click picks a place, and the wheel zooms. */
function followPointer(map, viewer) {
  let drag = null;
  const spotOf = (event) => {
    const { left, top, width, height } = map.getBoundingClientRect();
    return [clamp(event.clientX - left, 0, width), clamp(event.clientY - top, 0, height)];
  };

  map.onpointerdown = (event) => {
    if (event.button) return;
    const spot = spotOf(event);
    const boxing = viewer.animation.page && (event.shiftKey || viewer.switches.boxing);
    drag = { spot, position: viewer.camera.toGrid(spot), boxing, moved: false };
    map.setPointerCapture(event.pointerId);
  };

  map.onpointermove = (event) => {
    const { camera } = viewer;
    const spot = spotOf(event);
    if (drag)
      drag.moved ||= Math.hypot(spot[0] - drag.spot[0], spot[1] - drag.spot[1]) > CLICK_SLACK;
    if (drag?.moved) {
      if (drag.boxing)
        viewer.marks.box = boxBetween(camera.pixelAt(drag.spot), camera.pixelAt(spot));
      else camera.hold(drag.position, spot);
      viewer.redraw();
    }
    viewer.point(spot);
  };

  map.onpointerup = (event) => {
    if (drag?.moved && drag.boxing) viewer.pick({ box: viewer.marks.box });
    if (drag && !drag.moved) viewer.pick({ point: viewer.camera.pixelAt(spotOf(event)).reverse() });
    drag = null;
  };

  map.onpointercancel = () => (drag = null);
  map.onpointerleave = () => viewer.point(null);

  map.onwheel = (event) => {
    // The maps fill the window, so a wheel that is scrolling the page must get past them.
    const scrolling = event.timeStamp - scrolledAt < SCROLL_SETTLES_MS;
    if (!event.ctrlKey && (scrolling || (event.deltaY >= 0 && viewer.camera.zoom === 1))) return;
    event.preventDefault();
    const notches = clamp(event.deltaY / (event.ctrlKey ? 25 : 100), -2, 2);
    viewer.camera.zoomBy(1.3 ** -notches, spotOf(event));
    viewer.redraw();
  };
}

/** (top, left, bottom, right) with the ends excluded, round two (x, y) pixels. */
function boxBetween([x0, y0], [x1, y1]) {
  return [Math.min(y0, y1), Math.min(x0, x1), Math.max(y0, y1) + 1, Math.max(x0, x1) + 1];
}

/** The action that a key asks for, unless another control is being typed into or worked. */
function actionOf(event, root) {
  const [target] = event.composedPath();
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return null;
  const ours = root.contains(target);
  const controls =
    "input, textarea, select, [role=slider], [role=tab], [role=radio], [role=dialog]";
  if (target.closest?.(ours ? "select" : `${controls}, [role=listbox], [role=menu]`)) return null;
  if (event.key === " " && target.closest?.("button, a, summary")) return null;
  return KEYS[event.key.length === 1 ? event.key.toLowerCase() : event.key];
}

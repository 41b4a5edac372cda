// The viewer: panels on one clock and one camera.

const TWO_LINE_HEADING_BELOW = 330;
const COMPASS = [
  "north",
  "north-east",
  "east",
  "south-east",
  "south",
  "south-west",
  "west",
  "north-west",
];

// Outlives any one viewer, so that neither a rerun nor a visit to another page resets playback.
let kept;

function freshState(visit) {
  const switches = { outcome: false, motion: false, borders: true, towns: true, boxing: false };
  return { visit, playing: true, speed: 1, leads: {}, camera: null, switches };
}

class Viewer {
  panels = [];
  overlay = new Overlay();
  spot = null;
  onPick = null;
  closed = new AbortController();

  constructor(root) {
    this.root = root;
    this.player = new Player(root, () => this.paint());
    for (const button of root.querySelectorAll("button")) {
      button.onclick = (event) => {
        this.act(button.dataset.action ?? button.dataset.switch);
        if (event.detail) root.focus({ preventScroll: true }); // Space is then play, not this button.
      };
    }
    const { signal } = this.closed;
    addEventListener("keydown", (event) => this.press(event), { signal });
    addEventListener("resize", () => this.arrange(), { signal });
    // Arranging changes the height, which an observer's own callback must not do.
    const observer = new ResizeObserver(() => requestAnimationFrame(() => this.arrange()));
    observer.observe(root);
    signal.onabort = () => observer.disconnect();
  }

  get camera() {
    return kept.camera;
  }

  get switches() {
    return kept.switches;
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  /** Play a payload. The old one stays up until the new one is ready, so nothing flickers. */
  async show(bytes) {
    const reading = (this.reading = readAnimation(bytes, this.animation));
    const animation = await reading;
    if (reading !== this.reading) return;
    if (!kept || kept.visit !== animation.page?.visit) kept = freshState(animation.page?.visit);
    if (kept.camera?.place !== animation.place) kept.camera = new Camera(animation);
    this.animation = animation;
    this.marks = { box: animation.box, point: animation.page?.point };
    this.stencil = new Stencil(animation.columns, animation.rows);
    this.setPanels();
    this.describe();
    this.player.load(animation, kept);
    this.arrange(true);
  }

  setPanels() {
    const wanted = this.animation.panels;
    for (const panel of this.panels.splice(wanted.length)) panel.figure.remove();
    while (this.panels.length < wanted.length) {
      const panel = new Panel();
      followPointer(panel.map, this);
      this.find(".panels").append(panel.figure);
      this.panels.push(panel);
    }
    this.panels.forEach((panel, index) => {
      panel.title.textContent = panel.title.title = panel.field.ariaLabel = wanted[index].title;
    });
  }

  /** Everything in words: the case, the switches that apply to it, and the legends. */
  describe() {
    const { animation, switches } = this;
    const images = animation.panels.flatMap((panel) => panel.images);
    const offered = {
      outcome: images.some((image) => image.outcome),
      motion: animation.motion,
      borders: animation.map.borders?.length,
      towns: animation.map.towns?.length,
      boxing: animation.page,
    };
    for (const button of this.root.querySelectorAll("[data-switch]")) {
      button.hidden = !offered[button.dataset.switch];
      button.setAttribute("aria-pressed", switches[button.dataset.switch]);
    }
    const scales = new Set(images.map((image) => image.scale));
    if (offered.outcome && switches.outcome) scales.add("outcome");
    this.find(".legends").replaceChildren(
      ...[...scales].map((name) => legendOf(animation.scales[name])),
    );
    this.find(".keys").hidden = animation.origin === "Synthetic";
    this.find(".unknown-key").hidden = !images.some((image) => image.unknown);
    this.panels[0].origin.textContent = animation.origin;
    this.panels[0].origin.classList.toggle("made-up", animation.origin !== "Real radar");
    this.find(".case").textContent = `${animation.title}. Issued ${animation.issued}.`;
    this.find(".notes").textContent = animation.notes.join(" ");
    this.root.classList.toggle("boxing", switches.boxing);
  }

  arrange(always = false) {
    const grid = this.find(".panels");
    if (!this.animation || !grid.clientWidth) return;
    const fullscreen = this.root.matches(":fullscreen");
    const { rows, columns, screen } = layOut(
      this.panels.length,
      this.camera.aspect,
      grid.clientWidth,
      fullscreen,
    );
    const layout = `${screen} ${columns} ${devicePixelRatio}`;
    if (!always && layout === this.layout) return;
    this.layout = layout;
    this.camera.screen = screen;
    grid.style.gridTemplateColumns = `repeat(${columns}, ${screen[0]}px)`;
    this.root.classList.toggle("tall", rows > 1);
    grid.classList.toggle("narrow", screen[0] < TWO_LINE_HEADING_BELOW);
    for (const panel of this.panels) panel.resize(screen);
    this.takeTheme();
    this.redraw();
  }

  takeTheme() {
    const { color: ink, fontFamily: font } = getComputedStyle(this.root);
    const dark = ink.match(/\d+/g)[1] > 128;
    const ground = dark ? "#080d13" : "#f8fafc";
    this.look = { ink, ground, font, hatching: hatching(ink) };
    const { field } = this.animation.scales;
    this.root.style.setProperty("--ground", ground);
    this.root.style.setProperty("--missing", cssColour(field, field.missing));
  }

  redraw() {
    this.overlay.draw(this.animation, this.camera, this.switches, this.marks, this.look);
    for (const panel of this.panels) panel.cover(this.overlay);
    this.root.classList.toggle("zoomed", this.camera.zoom > 1);
    this.paint();
  }

  image(panel) {
    return this.animation.panels[panel].images[this.player.index];
  }

  paint() {
    if (!this.look) return;
    if (getComputedStyle(this.root).color !== this.look.ink && this.root.isConnected) {
      this.takeTheme();
      return this.redraw();
    }
    this.panels.forEach((panel, index) => panel.paint(this.image(index), this));
    this.point(this.spot);
  }

  /** Move the shared cursor to a screen position, or take it away. */
  point(spot) {
    this.spot = spot;
    this.panels.forEach((panel, index) => panel.read(this.image(index), spot, this));
    const hint = `Scroll to zoom, drag to pan${this.animation.page ? ", click a place" : ""}`;
    const pixel = spot && this.camera.pixelAt(spot);
    const position = this.find(".position");
    position.textContent = pixel ? this.motionAt(pixel) + this.camera.describe(pixel) : hint;
    position.classList.toggle("hint", !pixel);
  }

  motionAt(pixel) {
    const { motion, map } = this.animation;
    if (!this.switches.motion || !motion?.steps_an_hour || !map.pixel_km) return "";
    const [i, j] = pixel.map((index) => Math.floor(index / motion.spacing));
    const km = this.camera.pixelKm(...pixel);
    const [east, south] = motion.vectors[j][i].map((pixels, axis) => pixels * km[axis]);
    const speed = Math.round(Math.hypot(east, south) * motion.steps_an_hour);
    const heading = COMPASS.at(Math.round(Math.atan2(east, -south) / (Math.PI / 4)));
    return speed ? `${speed} km/h to the ${heading} · ` : "";
  }

  /** Tell the page of a clicked place or a drawn box. */
  pick(mark) {
    if (!this.animation.page) return;
    Object.assign(this.marks, mark);
    this.switches.boxing = false;
    this.describe();
    this.redraw();
    this.onPick(mark);
  }

  press(event) {
    const action = this.animation && this.root.isConnected && actionOf(event, this.root);
    if (!action) return;
    event.preventDefault();
    this.act(action);
  }

  act(action) {
    const { player, camera, switches } = this;
    const onClock = {
      play: () => player.toggle(),
      back: () => player.pauseAt(player.index - 1),
      forward: () => player.pauseAt(player.index + 1),
      now: () =>
        player.pauseAt(
          Math.max(
            player.ticks.findIndex((tick) => tick.lead === 0),
            0,
          ),
        ),
      slower: () => player.changeSpeed(-1),
      faster: () => player.changeSpeed(1),
    };
    const onMaps = {
      in: () => camera.zoomBy(1.6),
      out: () => camera.zoomBy(1 / 1.6),
      fit: () => camera.fit(),
      fullscreen: () =>
        document.fullscreenElement ? document.exitFullscreen() : this.root.requestFullscreen(),
    };
    if (action in onClock) return onClock[action]();
    if (action in onMaps) onMaps[action]();
    else switches[action] = !switches[action];
    this.describe();
    this.redraw();
  }
}

let mounted;

/** The viewer whose markup is under `parent`; it takes over from any earlier one. */
function viewerIn(parent) {
  const root = parent.querySelector(".viewer");
  if (mounted?.root !== root) {
    mounted?.closed.abort();
    mounted = new Viewer(root);
  }
  return mounted;
}

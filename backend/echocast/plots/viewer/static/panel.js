// One map with its heading and its reading under the cursor.

const CRISP_FROM_SCALE = 1.5;
const PANEL_GAP = 10;
const HEADING = 36;
const LOWEST_PANEL = 240;
const MASK_COLOURS = Uint32Array.of(0, 0xffffffff);

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** Turns codes into colours at the grid's own size; all panels take turns with one. */
class Stencil {
  constructor(columns, rows) {
    this.canvas = Object.assign(element("canvas"), { width: columns, height: rows });
    this.pen = this.canvas.getContext("2d");
    this.image = new ImageData(columns, rows);
    this.pixels = new Uint32Array(this.image.data.buffer);
  }

  cut(codes, colours) {
    const { pixels } = this;
    for (let i = 0; i < pixels.length; i++) pixels[i] = colours[codes[i]];
    this.pen.putImageData(this.image, 0, 0);
    return this.canvas;
  }
}

function hatching(ink) {
  const side = Math.round(7 * devicePixelRatio);
  const tile = Object.assign(element("canvas"), { width: side, height: side });
  const pen = Object.assign(tile.getContext("2d"), { fillStyle: ink, globalAlpha: 0.42 });
  for (let x = 0; x < side; x++) pen.fillRect(x, side - 1 - x, devicePixelRatio, 1);
  return pen.createPattern(tile, "repeat");
}

function formatReading(value, unit) {
  let digits = value < 1 ? 2 : value < 100 ? 1 : 0;
  if (unit.startsWith("dBZ")) digits = 1;
  if (unit === "%" || unit === "VIL") digits = 0;
  return `${value.toFixed(digits)} ${unit}`;
}

class Panel {
  title = element("b", "title");
  origin = element("span", "origin");
  caption = element("span", "caption");
  map = element("div", "map");
  field = element("canvas", "field");
  lines = element("canvas", "lines");
  cursor = element("div", "cursor");
  value = element("div", "value");
  figure = element("figure", "panel");

  constructor() {
    const heading = element("figcaption");
    const name = element("span", "name");
    name.append(this.title, this.origin);
    heading.append(name, this.caption);
    this.map.append(this.field, this.lines, this.cursor, this.value);
    this.figure.append(heading, this.map);
    this.field.role = "img";
  }

  resize(screen) {
    this.map.style.height = `${screen[1]}px`;
    for (const canvas of [this.field, this.lines]) sizeCanvas(canvas, screen);
  }

  cover(overlay) {
    const pen = this.lines.getContext("2d");
    pen.reset();
    pen.drawImage(overlay.canvas, 0, 0);
  }

  paint(image, { animation, camera, stencil, look, switches }) {
    this.caption.textContent = image.caption;
    const outcomes = switches.outcome && image.outcome;
    const scale = animation.scales[outcomes ? "outcome" : image.scale];
    const [picture, unknown] = [outcomes || image.field, image.unknown].map(animation.picture);
    const { width, height } = this.field;
    const pen = this.field.getContext("2d");
    const [x, y] = camera.toScreen(0, 0);
    const [across, down] = camera.scale.map((scale) => scale * animation.factor);
    const ratio = width / camera.screen[0];
    const { columns, rows } = animation;
    const place = [x, y, columns * across, rows * down].map((length) => length * ratio);
    pen.reset();
    pen.imageSmoothingEnabled = across * ratio < CRISP_FROM_SCALE;
    if (unknown) {
      pen.drawImage(stencil.cut(unknown.codes, MASK_COLOURS), ...place);
      Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: look.hatching });
      pen.fillRect(0, 0, width, height);
      pen.globalCompositeOperation = "destination-over";
    }
    if (picture) {
      pen.drawImage(stencil.cut(picture.codes, scale.colours), ...place);
    } else {
      pen.fillStyle = cssColour(scale, scale.missing);
      pen.fillRect(0, 0, width, height);
    }
  }

  /** Show the cursor at a screen position, or nowhere, and read the value there. */
  read(image, spot, { animation, camera, switches }) {
    this.cursor.hidden = !spot;
    this.value.textContent = "";
    if (!spot) return;
    this.cursor.style.translate = `${spot[0]}px ${spot[1]}px`;
    const [x, y] = camera.pixelAt(spot).map((index) => Math.floor(index / animation.factor));
    const codeIn = (name) => animation.picture(name)?.codes[y * animation.columns + x];
    const [scale, code] = [animation.scales[image.scale], codeIn(image.field)];
    let words;
    if (code === undefined) words = ["no frame"];
    else if (code === scale.missing) words = ["no coverage"];
    else if (code === 0) words = [scale.zero];
    else {
      const { readings } = animation.picture(image.field);
      words = scale.units.map((unit, index) => formatReading(readings[index][code], unit));
    }
    if (codeIn(image.unknown)) words = code ? [...words, "unknown"] : ["unknown"];
    const outcome = animation.scales.outcome.ticks.find(([tick]) => tick === codeIn(image.outcome));
    if (switches.outcome && outcome) words.unshift(outcome[1]);
    this.value.textContent = words.join(" · ");
  }
}

/** As few rows as keep the panels readable, and a map size that keeps two rows in the window. */
function layOut(count, aspect, width, fullscreen) {
  const scrolledRoom = innerHeight - 200; // The page's heading scrolled away, the controls not.
  const narrowest = scrolledRoom < 2 * (LOWEST_PANEL + HEADING) ? 210 : 280;
  const rows = Math.ceil(
    count / Math.max(Math.floor((width + PANEL_GAP) / (narrowest + PANEL_GAP)), 1),
  );
  const columns = Math.ceil(count / rows);
  const firstSight = innerHeight - (rows > 1 ? 365 : 345); // Small maps have taller headings.
  const fitsUnscrolled = rows === 1 || (rows === 2 && firstSight / 2 - HEADING >= 220);
  const room = (fitsUnscrolled && !fullscreen ? firstSight : scrolledRoom) / Math.min(rows, 2);
  const widest = (width - PANEL_GAP * (columns - 1)) / columns;
  const across = Math.floor(Math.min(widest, Math.max(room - HEADING, LOWEST_PANEL) * aspect));
  const screen = [across, Math.round(across / aspect)].map((side) => Math.max(side, 1));
  return { rows, columns, screen };
}

// What lies over the fields. It is the same on all panels and does not change with the clock.

const ARROW_GAP = 36;
const MARK_COLOUR = "#f03e9e";

class Overlay {
  canvas = document.createElement("canvas");

  /** `look` has ink, ground and font; `marks` has box and point, as rows and columns. */
  draw(animation, camera, switches, marks, look) {
    const [width, height] = camera.screen;
    sizeCanvas(this.canvas, camera.screen);
    const pen = this.canvas.getContext("2d");
    pen.scale(this.canvas.width / width, this.canvas.height / height);
    Object.assign(pen, { lineJoin: "round", lineCap: "round", font: `13px ${look.font}` });
    Object.assign(this, { pen, camera, look, width, height, taken: [] });

    const { graticule = [], borders = [], coast = [], towns = [] } = animation.map;
    const { pixel_km, placed } = animation.map;
    this.lines(
      graticule.map((line) => line.points),
      0.6,
      0.22,
    );
    if (switches.borders) this.lines(borders, 0.9, 0.5);
    this.lines(coast, 2.6, 0.55, look.ground);
    this.lines(coast, 1.1, 0.9);
    if (switches.motion && animation.motion) this.arrows(animation.motion);
    if (placed || (pixel_km && camera.zoom > 1)) this.scaleBar();
    for (const line of graticule) this.edgeLabel(line);
    if (switches.towns) this.towns(towns);
    this.marks(marks);
  }

  lines(polylines, width, opacity, colour = this.look.ink) {
    const { pen, camera } = this;
    const [[left, top], [across, down]] = [camera.corner, camera.scale];
    pen.beginPath();
    for (const points of polylines) {
      for (let i = 0; i < points.length; i += 2) {
        pen[i ? "lineTo" : "moveTo"]((points[i] - left) * across, (points[i + 1] - top) * down);
      }
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: opacity });
    pen.stroke();
    pen.globalAlpha = 1;
  }

  /** Stroke the current path so that it shows on any colour. */
  strokeWithHalo(width, colour = this.look.ink) {
    for (const [strokeStyle, lineWidth] of [
      [this.look.ground, width + 2],
      [colour, width],
    ]) {
      Object.assign(this.pen, { strokeStyle, lineWidth }).stroke();
    }
  }

  /** Write at a left baseline, unless that would leave the panel or crowd another label. */
  label(text, x, y, room = 2) {
    const box = [x, y - 11, x + this.pen.measureText(text).width, y + 2];
    const inside = box[0] >= 0 && box[1] >= 0 && box[2] <= this.width && box[3] <= this.height;
    const crowds = ([left, top, right, bottom]) =>
      box[0] < right + room &&
      box[2] > left - room &&
      box[1] < bottom + room &&
      box[3] > top - room;
    if (!inside || this.taken.some(crowds)) return false;
    this.taken.push(box);
    const { ink, ground } = this.look;
    Object.assign(this.pen, { strokeStyle: ground, fillStyle: ink, lineWidth: 2.5 });
    this.pen.strokeText(text, x, y);
    this.pen.fillText(text, x, y);
    return true;
  }

  /** Name a gridline where it meets the lower or the left edge. */
  edgeLabel({ axis, label, points }) {
    const [along, across, edge] = axis === "x" ? [0, 1, this.height - 2] : [1, 0, 2];
    for (let i = 2; i < points.length; i += 2) {
      const from = this.camera.toScreen(points[i - 2], points[i - 1]);
      const to = this.camera.toScreen(points[i], points[i + 1]);
      const share = (edge - from[across]) / (to[across] - from[across]);
      if (!(share >= 0 && share <= 1)) continue;
      const at = from[along] + (to[along] - from[along]) * share;
      if (axis === "x") this.label(label, at + 3, this.height - 5);
      else this.label(label, 4, at - 4);
      return;
    }
  }

  scaleBar() {
    const { pen, camera, width, height } = this;
    const km = camera.pixelKm(...camera.toGrid([width / 2, height / 2]))[0] / camera.scale[0];
    const most = (km * width) / 4;
    const power = 10 ** Math.floor(Math.log10(most));
    const length = [5, 2, 1].map((digit) => digit * power).find((round) => round <= most);
    if (!length) return;
    const [left, right, y] = [width - 10 - length / km, width - 10, height - 26];
    const text = `${+length.toPrecision(1)} km`;
    this.label(text, (left + right - pen.measureText(text).width) / 2, y - 5);
    this.taken.push([left, y - 16, right, y + 2]);
    pen.beginPath();
    for (const corner of [
      [left, y - 4],
      [left, y],
      [right, y],
      [right, y - 4],
    ])
      pen.lineTo(...corner);
    this.strokeWithHalo(1.5);
  }

  towns(towns) {
    let left = (this.width * this.height) / 14000;
    for (const town of towns) {
      const [x, y] = this.camera.toScreen(town.x, town.y);
      if (left <= 0 || !this.label(town.name, x + 5, y + 4, 12)) continue;
      left -= 1;
      this.pen.beginPath();
      this.pen.arc(x, y, 1, 0, 2 * Math.PI);
      this.strokeWithHalo(2);
    }
  }

  /** Lengths are in proportion to speed; the cursor reads the speed itself. */
  arrows({ spacing, vectors }) {
    const { pen, camera } = this;
    const [across, down] = camera.scale;
    const stride = Math.ceil(ARROW_GAP / (spacing * Math.min(across, down)));
    const fastest = Math.max(
      ...vectors.flat().map(([dx, dy]) => Math.hypot(dx * across, dy * down)),
    );
    const gain = (0.8 * ARROW_GAP) / Math.max(fastest, across);
    pen.beginPath();
    for (let j = stride >> 1; j < vectors.length; j += stride) {
      for (let i = stride >> 1; i < vectors[j].length; i += stride) {
        const [x, y] = camera.toScreen(i * spacing + 0.5, j * spacing + 0.5);
        const [dx, dy] = [vectors[j][i][0] * across * gain, vectors[j][i][1] * down * gain];
        if (Math.hypot(dx, dy) < 2) continue;
        const heading = Math.atan2(dy, dx);
        for (const [turn, length] of [
          [0, Math.hypot(dx, dy)],
          [0.5, 5],
          [-0.5, 5],
        ]) {
          pen.moveTo(x + dx / 2, y + dy / 2);
          pen.lineTo(
            x + dx / 2 - length * Math.cos(heading + turn),
            y + dy / 2 - length * Math.sin(heading + turn),
          );
        }
      }
    }
    this.strokeWithHalo(1.2);
  }

  marks({ box, point }) {
    const { pen, camera } = this;
    pen.beginPath();
    if (box) {
      const [from, to] = [camera.toScreen(box[1], box[0]), camera.toScreen(box[3], box[2])];
      pen.rect(...from, to[0] - from[0], to[1] - from[1]);
    }
    if (point) {
      const [x, y] = camera.toScreen(point[1] + 0.5, point[0] + 0.5);
      for (const [dx, dy] of [
        [1, 0],
        [0, 1],
        [-1, 0],
        [0, -1],
      ]) {
        pen.moveTo(x + 4 * dx, y + 4 * dy);
        pen.lineTo(x + 11 * dx, y + 11 * dy);
      }
    }
    this.strokeWithHalo(2, MARK_COLOUR);
  }
}

/** Clear a canvas and give it one pixel for each of the display's. */
function sizeCanvas(canvas, screen) {
  [canvas.width, canvas.height] = screen.map((side) => Math.round(side * devicePixelRatio));
}

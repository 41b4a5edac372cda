// Draws phase estimation's outcomes. The closed form runs here, so that bars follow a drag.
const PLOT = { left: 56, width: 596, top: 44, height: 226 };
const [MOST_BARS, LOG_DECADES, RADIUS, SWEEP_MS] = [64, 6, 118, 2500];

const wrap = (value, size) => ((value % size) + size) % size;
const short = (value, digits = 7) => String(Number(value.toPrecision(digits)));
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const bits = (outcome, qubits) => outcome.toString(2).padStart(qubits, "0");
const largest = (values) => values.reduce((best, value, m) => (value > values[best] ? m : best), 0);

function distribution(spectrum, qubits, readoutError) {
  const size = 2 ** qubits;
  const chances = new Float64Array(size);
  for (const [phase, share] of spectrum) {
    const nearest = Math.round(phase * size);
    const offset = phase * size - nearest;
    const top = Math.sin(Math.PI * offset) / size;
    if (top === 0) chances[nearest % size] += share;
    for (let step = -size / 2; top !== 0 && step < size / 2; step++) {
      const amplitude = top / Math.sin((Math.PI * (step - offset)) / size);
      chances[(nearest + step) & (size - 1)] += share * amplitude * amplitude;
    }
  }
  for (let bit = 1; readoutError && bit < size; bit *= 2) {
    for (let m = 0; m < size; m = (m + bit + 1) & ~bit) {
      const moved = readoutError * (chances[m + bit] - chances[m]);
      chances[m] += moved;
      chances[m + bit] -= moved;
    }
  }
  return chances;
}

// Sums of `group` outcomes each, from outcome `first` on round the circle.
function binned(values, first, count, group) {
  const sums = new Array(count).fill(0);
  for (let n = 0; n < count * group; n++) {
    sums[Math.floor(n / group)] += values[(first + n) & (values.length - 1)];
  }
  return sums;
}

function add(parent, tag, attributes, text) {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  return parent.appendChild(node);
}

function drawAxis(svg, { log, sampled }, group) {
  const { left, width, top, height } = PLOT;
  const ticks = log ? LOG_DECADES : 4;
  for (let tick = 0; tick <= ticks; tick++) {
    const y = top + (height * tick) / ticks;
    add(svg, "line", { class: "rule", x1: left, x2: left + width, y1: y, y2: y });
    const label = log ? (tick ? `1e−${tick}` : "1") : 1 - tick / ticks;
    add(svg, "text", { class: "right", x: left - 8, y: y + 5 }, label);
  }
  add(svg, "text", { class: "right", x: left - 8, y: top + height + 22 }, "bits");
  add(svg, "text", { class: "right", x: left - 8, y: top + height + 42 }, "phase");
  add(svg, "rect", { class: "key", x: left, y: 3, width: 13, height: 13 });
  const exact = group > 1 ? `Exact probability, ${group} outcomes a bar` : "Exact probability";
  add(svg, "text", { class: "left", x: left + 19, y: 15 }, exact);
  add(svg, "line", { class: "truth", x1: 540, x2: 566, y1: 10, y2: 10 });
  add(svg, "text", { class: "left", x: 572, y: 15 }, "True phase");
  if (!sampled) return;
  add(svg, "rect", { class: "shots", x: 400, y: 3, width: 13, height: 13 });
  add(svg, "text", { class: "left", x: 419, y: 15 }, "Share of shots");
}

function drawBars(svg, view) {
  const { chances, sampled, spectrum, qubits, best, log } = view;
  const { left, width, top, height } = PLOT;
  const size = chances.length;
  const span = Math.min(size, view.span);
  const first = span === size ? 0 : best - span / 2;
  const count = Math.min(span, MOST_BARS);
  const [group, pitch] = [span / count, width / count];
  const rise = (p) => height * (log ? Math.max(0, 1 + Math.log10(p) / LOG_DECADES) : p);
  const bar = (name, x, breadth, p) =>
    add(svg, "rect", { class: name, x, width: breadth, y: top + height - rise(p), height: rise(p) });
  svg.replaceChildren();
  drawAxis(svg, view, group);
  const shares = sampled && binned(sampled, first, count, group);
  const label = (m) => bits(m, qubits).slice(0, qubits - Math.log2(group)) + (group > 1 ? "…" : "");
  const labelWidth = 8.5 * Math.max(label(0).length, 5);
  const every = 2 ** Math.max(0, Math.ceil(Math.log2((labelWidth + 22) / pitch)));
  const peak = Math.floor(wrap(best - first, size) / group);
  binned(chances, first, count, group).forEach((p, n) => {
    const [x, m] = [left + n * pitch, wrap(first + n * group, size)];
    const exact = bar("bar", x + 0.1 * pitch, (shares ? 0.4 : 0.8) * pitch, p);
    Object.assign(exact.dataset, { outcome: m, chance: p });
    add(exact, "title", {}, `${bits(m, qubits)} = ${m}/${size}: probability ${short(p, 4)}`);
    if (shares) bar("shots", x + 0.5 * pitch, 0.4 * pitch, shares[n]);
    if (n === peak || (count <= 8 && p >= 0.0005)) {
      const y = top + height - rise(Math.max(p, shares?.[n] ?? 0)) - 6;
      add(svg, "text", { x: x + pitch / 2, y }, p.toFixed(3));
    }
    const room = Math.min(n + 0.5, count - n - 0.5) * pitch + 4;
    if ((n - peak) % every || room < labelWidth / 2) return;
    add(svg, "text", { x: x + pitch / 2, y: top + height + 22 }, label(m));
    const decimal = short(m / size, Math.max(4, Math.ceil(label(0).length / 3) + 1));
    add(svg, "text", { x: x + pitch / 2, y: top + height + 42 }, decimal);
  });
  for (const [phase] of spectrum) {
    const x = left + (wrap(phase * size - first + 0.5, size) / span) * width;
    if (x <= left + width) add(svg, "line", { class: "truth", x1: x, x2: x, y1: top, y2: top + height });
  }
}

function drawCircle(svg, { chances, spectrum, qubits }) {
  const at = (turns, r) => [r * Math.cos(2 * Math.PI * turns), -r * Math.sin(2 * Math.PI * turns)];
  const count = Math.min(chances.length, MOST_BARS);
  const group = chances.length / count;
  svg.replaceChildren();
  add(svg, "circle", { class: "rule", r: RADIUS, "stroke-width": 2 });
  binned(chances, -Math.floor(group / 2), count, group).forEach((p, n) => {
    const [[x2, y2], [cx, cy]] = [at(n / count, RADIUS * p), at(n / count, RADIUS)];
    add(svg, "line", { class: "spoke", x2, y2, "stroke-width": count > 16 ? 5 : 10 });
    add(svg, "circle", { class: "key", cx, cy, r: 1.5 + 9 * Math.sqrt(p) });
  });
  const labels = Math.min(count, 8);
  for (let n = 0; n < labels; n++) {
    const [x, y] = at(n / labels, RADIUS + 31);
    const binary = bits(n, Math.log2(labels)) + (qubits > 3 ? "…" : "");
    add(svg, "text", { x, y: y - 3 }, binary);
    add(svg, "text", { x, y: y + 13 }, n / labels);
  }
  for (const [phase] of spectrum) {
    const [x2, y2] = at(phase, RADIUS);
    add(svg, "line", { class: "truth", x2, y2 });
  }
}

function reading({ chances, sampled, spectrum, qubits, best }, shots) {
  const size = chances.length;
  const name = (m) => `${bits(m, qubits)} = ${short(m / size)}`;
  if (spectrum.length > 1) {
    const peaks = spectrum.slice(0, 4).map(([phase]) => Math.round(phase * size) % size);
    const listed = [...new Set(peaks)].map((m) => `${name(m)} (${percent(chances[m])})`);
    return `Peaks: ${listed.join(", ")}\nEach shot reads one eigenphase. Their average means nothing.`;
  }
  const phase = spectrum[0][0];
  const error = Math.abs(wrap(best / size - phase + 0.5, 1) - 0.5);
  const seen = sampled ? ` Seen in ${Math.round(sampled[best] * shots)} of ${shots} shots.` : "";
  return (
    `Likeliest outcome ${name(best)}, with probability ${percent(chances[best])}\n` +
    `True phase ${short(phase)}, error ${short(error, 3)}.${seen}`
  );
}

class Explorer {
  constructor(root) {
    this.root = root;
    this.part = (name) => root.querySelector(`.${name}`);
    const [slider, circle] = [this.part("phase"), this.part("circle")];
    slider.oninput = () => this.hold(Number(slider.value));
    slider.onchange = () => this.release();
    circle.onpointerdown = (event) => {
      if (!this.data.movable) return;
      circle.setPointerCapture(event.pointerId);
      circle.onpointermove(event);
    };
    circle.onpointermove = (event) => {
      if (!circle.hasPointerCapture(event.pointerId)) return;
      const { x, y, width, height } = circle.getBoundingClientRect();
      const angle = Math.atan2(y + height / 2 - event.clientY, event.clientX - x - width / 2);
      this.hold(wrap(Math.round((500 * angle) / Math.PI), 1000) / 1000);
    };
    circle.onlostpointercapture = () => this.release();
    this.part("sweep").onclick = () => (this.sweeping ? this.release() : this.sweep());
    this.part("log").onchange = () => this.redraw();
    this.part("zoom").oninput = () => {
      this.span = 2 ** (this.data.qubits - Number(this.part("zoom").value));
      this.redraw();
    };
  }

  show(data) {
    const before = this.data;
    this.data = data;
    if (data.resets !== before?.resets) this.part("log").checked = false;
    const restart = data.resets !== before?.resets || data.spectrum.length !== before.spectrum.length;
    if (restart || data.qubits !== before.qubits) this.span = data.spectrum.length > 1 ? Infinity : 16;
    const moved = String(data.spectrum) !== String(before?.spectrum);
    if (restart || (moved && !this.holding)) {
      this.stop();
      [this.phase, this.holding] = [data.spectrum[0][0], false];
    }
    const zoom = this.part("zoom");
    zoom.max = Math.max(0, data.qubits - 2);
    zoom.value = Math.max(0, data.qubits - Math.log2(this.span));
    zoom.disabled = data.qubits < 3;
    this.part("drag").hidden = this.part("sweep").hidden = !data.movable;
    this.part("order").textContent =
      `Bit order: qubit ${data.qubits - 1} is on the left (most significant) and qubit 0 on the ` +
      `right. The bits spell m, and the estimate is m/${2 ** data.qubits}.`;
    this.redraw();
  }

  hold(phase) {
    this.stop();
    [this.phase, this.holding] = [phase, true];
    this.redraw();
  }

  release() {
    this.stop();
    this.holding = false;
    this.phase = Number(this.phase.toFixed(9));
    this.onPhase(this.phase);
    this.redraw();
  }

  // Slow enough to watch the peak pass from one outcome to the next, at any number of qubits.
  sweep() {
    let last = performance.now();
    const step = (now) => {
      if (!this.root.isConnected) return;
      const outcomes = Math.max(0, now - last) / SWEEP_MS;
      [this.phase, last] = [(this.phase + outcomes / 2 ** this.data.qubits) % 1, now];
      this.draw();
      this.sweeping = requestAnimationFrame(step);
    };
    this.sweeping = requestAnimationFrame(step);
    this.part("sweep").textContent = "Pause";
  }

  stop() {
    this.sweeping = cancelAnimationFrame(this.sweeping);
    this.part("sweep").textContent = "Sweep";
  }

  redraw() {
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { qubits, readoutError, shots, seen, counts, spectrum: given } = this.data;
    const spectrum = [[this.phase, given[0][1]], ...given.slice(1)];
    const chances = distribution(spectrum, qubits, readoutError);
    const view = { chances, spectrum, qubits, span: this.span, best: largest(chances) };
    view.log = this.part("log").checked;
    if (shots && this.phase === given[0][0]) {
      view.sampled = new Float64Array(chances.length);
      seen.forEach((m, n) => (view.sampled[m] = counts[n] / shots));
    }
    drawBars(this.part("bars"), view);
    drawCircle(this.part("circle"), view);
    this.part("reading").textContent = reading(view, shots);
    this.part("phase").value = this.phase;
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".explorer");
  root.explorer ??= new Explorer(root);
  root.explorer.onPhase = (phase) => setTriggerValue("phase", phase);
  root.explorer.show(data);
}

// The one clock: play, pause, step, speed and the timeline.

const TICK_MS = 280;
const LAST_TICK_REST = 4;

class Player {
  ticks = [];

  /** `kept` has playing, speed and each clock's lead; `onTick` redraws. */
  constructor(root, onTick) {
    this.root = root;
    this.onTick = onTick;
    this.slider = root.querySelector(".timeline input");
    this.speed = root.querySelector(".speed");
    this.slider.oninput = () => this.pauseAt(this.slider.valueAsNumber);
    this.speed.onchange = () => this.changeSpeed(0);
  }

  load({ ticks, clock }, kept) {
    Object.assign(this, { ticks, clock, kept });
    this.cells = ticks.map((tick, index) => {
      const cell = element("div", `cell ${tick.kind}`);
      const isNow = tick.kind !== "forecast" && tick.lead === 0;
      cell.classList.toggle("now", isNow);
      if (isNow) cell.append(element("span", "", "now"));
      else if ([0, ticks.length - 1].includes(index))
        cell.append(element("span", "", endLabel(tick)));
      return cell;
    });
    this.root.querySelector(".cells").replaceChildren(...this.cells);
    this.root.querySelector(".transport").hidden = ticks.length < 2;
    this.slider.max = ticks.length - 1;
    this.speed.value = kept.speed;
    const lead = kept.leads[clock] ?? ticks[0].lead;
    this.index = Math.max(
      ticks.findLastIndex((tick) => tick.lead <= lead),
      0,
    );
    this.refresh();
    if (!this.timer || !kept.playing) this.schedule();
  }

  go(index) {
    this.index = (index + this.ticks.length) % this.ticks.length;
    this.kept.leads[this.clock] = this.ticks[this.index].lead;
    this.refresh();
    this.onTick();
    this.schedule();
  }

  pauseAt(index) {
    this.kept.playing = false;
    this.go(index);
  }

  toggle() {
    this.kept.playing = !this.kept.playing;
    this.go(this.index);
  }

  changeSpeed(notches) {
    this.speed.selectedIndex = clamp(this.speed.selectedIndex + notches, 0, this.speed.length - 1);
    this.kept.speed = +this.speed.value;
    this.schedule();
  }

  schedule() {
    clearTimeout(this.timer);
    this.timer = null;
    if (!this.kept.playing || this.ticks.length < 2 || !this.root.isConnected) return;
    const rests = this.index === this.ticks.length - 1 || this.clock === "hours";
    const wait = (TICK_MS * (rests ? LAST_TICK_REST : 1)) / this.kept.speed;
    this.timer = setTimeout(() => this.go(this.index + 1), wait);
  }

  refresh() {
    const { time, detail } = this.ticks[this.index];
    this.root.querySelector(".time").textContent = time;
    this.root.querySelector(".detail").textContent = detail;
    this.root
      .querySelector(".play")
      .setAttribute("aria-label", this.kept.playing ? "Pause" : "Play");
    this.cells.forEach((cell, index) => cell.classList.toggle("current", index === this.index));
    this.slider.value = this.index;
    this.slider.ariaValueText = `${time}, ${detail}`;
    this.root.dataset.tick = this.index;
  }
}

function endLabel({ kind, time }) {
  return { input: "input", past: "past" }[kind] ?? time;
}

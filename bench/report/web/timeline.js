/** The window of time on show, the ruler over it, and the gestures that move it. */
class Timeline {
  /** `onDraw(view)` is called with each frame. */
  constructor(run, holder, onDraw) {
    Object.assign(this, { run, holder, onDraw, ruler: byId("ruler"), view: { from: 0, to: run.length } });
    this.ruler.style.height = "36px";
    this.devices = run.devices.map((device) => new DeviceLanes(run, device));
    holder.append(...this.devices.map((lanes) => lanes.canvas));
    this.listenToPointer();
    this.listenToKeys();
    addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(holder);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
  }

  get span() {
    return this.view.to - this.view.from;
  }

  get timePerPixel() {
    return this.span / Math.max(1, this.holder.clientWidth - LABEL_WIDTH);
  }

  xOf(time) {
    return LABEL_WIDTH + (time - this.view.from) / this.timePerPixel;
  }

  timeAt({ clientX }) {
    return this.view.from + (clientX - this.holder.getBoundingClientRect().left - LABEL_WIDTH) * this.timePerPixel;
  }

  fitted(span) {
    const SHORTEST = 50;
    return Math.min(Math.max(span, SHORTEST), this.run.length);
  }

  show(from, to) {
    const span = this.fitted(to - from);
    const start = clamp(from, 0, this.run.length - span);
    this.view = { from: start, to: start + span };
    this.redraw();
  }

  pan(time) {
    this.show(this.view.from + time, this.view.to + time);
  }

  /** The time `fixed` stays where it is on the screen. */
  zoom(factor, fixed = this.view.from + this.span / 2) {
    const span = this.fitted(this.span / factor);
    const from = fixed - ((fixed - this.view.from) * span) / this.span;
    this.show(from, from + span);
  }

  listenToPointer() {
    const { holder } = this;
    let heldAt = null;
    holder.onpointerdown = (pointer) => {
      if (pointer.button !== 0) return;
      holder.setPointerCapture(pointer.pointerId);
      heldAt = this.timeAt(pointer);
      hideTip();
    };
    holder.onpointermove = (pointer) => {
      if (heldAt === null) this.describe(pointer);
      else this.pan(heldAt - this.timeAt(pointer));
    };
    holder.onlostpointercapture = () => (heldAt = null);
    holder.onpointerleave = hideTip;
    holder.ondblclick = (pointer) => this.zoom(pointer.shiftKey ? 1 / 4 : 4, this.timeAt(pointer));
    holder.onwheel = (wheel) => {
      const zooms = wheel.ctrlKey || wheel.metaKey; // A pinch on a touchpad comes as this too.
      hideTip();
      if (!zooms && Math.abs(wheel.deltaX) <= Math.abs(wheel.deltaY)) return; // The page scrolls.
      wheel.preventDefault();
      if (zooms) this.zoom(Math.exp(-clamp(wheel.deltaY, -40, 40) / 80), this.timeAt(wheel));
      else this.pan(wheel.deltaX * this.timePerPixel);
    };
  }

  listenToKeys() {
    const actions = new Map([
      ["+", () => this.zoom(2)],
      ["=", () => this.zoom(2)],
      ["-", () => this.zoom(1 / 2)],
      ["0", () => this.show(0, this.run.length)],
      ["ArrowLeft", () => this.pan(-this.span / 5)],
      ["ArrowRight", () => this.pan(this.span / 5)],
    ]);
    this.holder.onkeydown = (press) => {
      if (press.ctrlKey || press.metaKey || press.altKey || !actions.has(press.key)) return;
      press.preventDefault();
      actions.get(press.key)();
    };
    byId("zoom-in").onclick = actions.get("+");
    byId("zoom-out").onclick = actions.get("-");
    byId("zoom-all").onclick = actions.get("0");
  }

  describe(pointer) {
    const time = this.timeAt(pointer);
    if (time < this.view.from) return hideTip();
    const lanes = this.devices.find((each) => each.canvas === pointer.target);
    if (lanes) return lanes.describe(pointer, time, 3 * this.timePerPixel);

    const { retunes, texts } = this.run;
    const slack = 6 * this.timePerPixel;
    const first = lowerBound(retunes.time, time - slack);
    const count = Math.min(lowerBound(retunes.time, time + slack) - first, 12);
    if (count === 0) return hideTip();
    const rowFor = (i) => [labelled(texts[retunes.reason[i]]), `epoch ${formatCount(retunes.epoch[i])}`];
    showTip(pointer, "Controller", Array.from({ length: count }, (_, i) => rowFor(first + i)));
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.drawRuler();
      for (const lanes of this.devices) lanes.draw(this.view);
      this.onDraw(this.view);
    });
  }

  drawRuler() {
    const surface = new Surface(this.ruler);
    const { from, to } = this.view;
    const { epochs, retunes } = this.run;
    surface.text(`${formatTime(this.span)} shown`, 0, 9);
    const step = roundStep(110 * this.timePerPixel);
    for (let tick = Math.ceil(from / step); tick * step <= to; ++tick) {
      const x = Math.round(this.xOf(tick * step));
      surface.box(x, 2, 1, 14, surface.rule);
      if (x < surface.width - 70) surface.text(formatInstant(tick * step, step, to), x + 5, 9);
    }
    surface.box(LABEL_WIDTH, 35, surface.width, 1, surface.rule);
    epochs.start.forEach((start, i) => {
      if (start >= to || epochs.end[i] <= from) return;
      const left = Math.max(LABEL_WIDTH, this.xOf(start));
      const room = Math.min(surface.width, this.xOf(epochs.end[i])) - left;
      if (room > 6) surface.box(left, 20, room - 1, 14, surface.lane);
      if (room > 80) surface.text(`epoch ${formatCount(epochs.number[i])}`, left + 9, 27.5);
    });
    for (let i = lowerBound(retunes.time, from); retunes.time[i] <= to; ) {
      surface.diamond(this.xOf(retunes.time[i]), 27);
      i = Math.max(i + 1, lowerBound(retunes.time, retunes.time[i] + 2 * this.timePerPixel));
    }
  }
}

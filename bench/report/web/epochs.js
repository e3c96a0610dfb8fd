/** Three charts over one axis of epochs. Where epochs outnumber pixels, a column stands for several. */
class EpochChart {
  static SHARES = { top: 22, height: 150 };
  static TIME = { top: 186, height: 44 };
  static BYTES = { top: 244, height: 44 };
  static AXIS = 288;

  /** `onChoose(from, to)` gets the times of the epochs that the user picks. */
  constructor(run, canvas, onChoose) {
    Object.assign(this, { run, canvas, columns: [], dragged: null, view: null });
    canvas.style.height = `${EpochChart.AXIS + 20}px`;
    canvas.onpointerdown = (pointer) => {
      if (pointer.button !== 0 || pointer.offsetX < LABEL_WIDTH) return;
      canvas.setPointerCapture(pointer.pointerId);
      this.dragged = [this.columnAt(pointer), this.columnAt(pointer)];
    };
    canvas.onpointermove = (pointer) => {
      if (pointer.offsetX < LABEL_WIDTH) hideTip();
      else this.describe(this.columnAt(pointer), pointer);
      if (!this.dragged) return;
      this.dragged[1] = this.columnAt(pointer);
      this.draw(this.view);
    };
    canvas.onpointerup = () => this.dragged && onChoose(...this.timesOf(...this.chosen()));
    canvas.onlostpointercapture = () => (this.dragged = null);
    canvas.onpointerleave = hideTip;
  }

  get count() {
    return this.run.epochs.number.length;
  }

  xOf(position) {
    return LABEL_WIDTH + (position / this.count) * (this.canvas.clientWidth - LABEL_WIDTH);
  }

  columnAt({ offsetX }) {
    const position = ((offsetX - LABEL_WIDTH) / (this.canvas.clientWidth - LABEL_WIDTH)) * this.count;
    return this.columns.find((column) => column.last > position) ?? this.columns.at(-1);
  }

  chosen() {
    const [a, b] = this.dragged;
    return [Math.min(a.first, b.first), Math.max(a.last, b.last)];
  }

  timesOf(first, last) {
    const { start, end } = this.run.epochs;
    return [
      start.subarray(first, last).reduce((a, b) => Math.min(a, b)),
      end.subarray(first, last).reduce((a, b) => Math.max(a, b)),
    ];
  }

  /** Gathers the epochs and the events into columns, when the width has changed. */
  fit(width) {
    const each = Math.ceil(this.count / Math.max(1, (width - LABEL_WIDTH) / 2));
    if (each === this.each) return;
    this.each = each;
    this.columns = Array.from({ length: Math.ceil(this.count / each) }, (_, i) => ({
      ...meanEpoch(this.run, i * each, Math.min(this.count, (i + 1) * each)),
      reasons: new Map(),
    }));
    const { retunes, epochs, texts } = this.run;
    retunes.epoch.forEach((epoch, i) => {
      const { reasons } = this.columns[Math.floor(Math.min(lowerBound(epochs.number, epoch), this.count - 1) / each)];
      const reason = texts[retunes.reason[i]];
      reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
    });
  }

  draw(view) {
    this.view = view;
    const surface = new Surface(this.canvas);
    this.fit(surface.width);
    const { devices, overview } = this.run;
    const colours = devices.map((device) => device.colour);
    const highest = (key) => Math.max(...this.columns.map((column) => column[key]));
    const panel = (place, title, ...rest) => {
      surface.text(title, 0, place.top + place.height / 2, { colour: surface.ink, font: "500 12px" });
      this.drawStacks(surface, place, ...rest);
    };
    panel(EpochChart.SHARES, "Share of indices", 1, (share) => `${share * 100}%`, colours, (each) => each.shares);
    panel(EpochChart.TIME, "Epoch time", highest("time"), formatTime, [surface.faint], (each) => [each.time]);
    panel(EpochChart.BYTES, "Bytes moved", highest("allBytes"), formatBytes, colours, (each) => each.bytes);
    if (!highest("allBytes")) {
      const why = overview.bytes === 0 ? "Nothing was copied." : "This trace does not record bytes by epoch.";
      surface.text(why, LABEL_WIDTH + 8, EpochChart.BYTES.top + EpochChart.BYTES.height / 2);
    }
    this.drawRetunes(surface);
    this.drawAxis(surface);
    this.drawWindow(surface);
  }

  drawStacks(surface, { top, height }, highest, format, colours, valuesOf) {
    const bottom = top + height;
    surface.box(LABEL_WIDTH, top, surface.width, height, surface.lane);
    if (!highest) return;
    surface.text(format(highest), LABEL_WIDTH - 6, top + 5, { align: "right" });
    surface.text("0", LABEL_WIDTH - 6, bottom - 5, { align: "right" });
    for (const column of this.columns) {
      const left = Math.round(this.xOf(column.first));
      const width = Math.round(this.xOf(column.last)) - left;
      const values = valuesOf(column);
      // A column that holds anything stays visible beside a cold start's.
      const scale = Math.max(height / highest, 2 / (values.reduce((a, b) => a + b) || Infinity));
      let below = 0;
      values.forEach((value, i) => {
        const [low, high] = [Math.round(below * scale), Math.round((below += value) * scale)];
        if (high > low) surface.box(left, bottom - high, width - (width > 6 ? 1 : 0), high - low, colours[i]);
      });
    }
  }

  drawRetunes(surface) {
    const { top, height } = EpochChart.SHARES;
    const marked = this.columns.filter((column) => column.reasons.size > 0);
    const places = marked.map((column) => this.xOf(column.first) - 0.5);
    marked.forEach((column, i) => {
      const room = (places[i + 1] ?? surface.width) - places[i] - 16;
      if (marked.length < 50) surface.box(Math.floor(places[i]), top - 8, 1, height + 8, surface.event);
      surface.diamond(places[i], top - 12);
      const reasons = [...column.reasons.keys()].join(", ");
      if (room > 40) surface.text(reasons, places[i] + 9, top - 12, { colour: surface.event, room });
    });
  }

  drawAxis(surface) {
    const y = EpochChart.AXIS + 12;
    surface.text("Epoch", 0, y);
    const step = roundStep((this.count * 80) / Math.max(1, surface.width - LABEL_WIDTH));
    for (let i = 0; i < this.count; i += step) {
      const x = this.xOf(i + 0.5);
      if (x < surface.width - 20) surface.text(formatCount(this.run.epochs.number[i]), x, y, { align: "center" });
    }
  }

  /** Outlines the epochs that the timeline shows. */
  drawWindow(surface) {
    const { start, end } = this.run.epochs;
    const shown = (_, i) => end[i] > this.view.from + 1 && start[i] < this.view.to - 1;
    const [first, last] = this.dragged ? this.chosen() : [start.findIndex(shown), start.findLastIndex(shown) + 1];
    if (first < 0 || last - first === this.count) return;
    const left = Math.round(this.xOf(first));
    const top = EpochChart.SHARES.top - 2;
    Object.assign(surface.pen, { strokeStyle: surface.ink, lineWidth: 1.5 });
    surface.pen.strokeRect(left, top, Math.max(2, this.xOf(last) - left - 1), EpochChart.AXIS + 2 - top);
  }

  describe({ first, last, time, shares, bytes, reasons }, pointer) {
    const MOST_ROWS = 16;
    const { devices, epochs, overview } = this.run;
    const rows = devices.slice(0, MOST_ROWS).map(({ name, colour }, i) => [
      labelled(name, colour),
      formatShare(shares[i]),
      formatBytes(overview.bytes === null ? null : bytes[i]),
    ]);
    if (devices.length > MOST_ROWS) rows.push([`and ${devices.length - MOST_ROWS} more`]);
    for (const [reason, count] of [...reasons].slice(0, MOST_ROWS)) {
      rows.push([labelled(reason), count > 1 ? `× ${count}` : ""]);
    }
    const [from, to] = [first, last - 1].map((i) => formatCount(epochs.number[i]));
    const took = formatTime(time);
    showTip(pointer, from === to ? `Epoch ${from}: ${took}` : `Epochs ${from} to ${to}: ${took} on average`, rows);
  }
}

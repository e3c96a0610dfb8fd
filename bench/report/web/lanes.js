/** One device in the timeline: a canvas with a row for each of its streams. */
class DeviceLanes {
  static HEADING = 22;

  constructor(run, device) {
    const MOST_HEIGHT = 640;
    Object.assign(this, { run, device, canvas: element("canvas") });
    this.rowHeight = clamp(Math.floor(MOST_HEIGHT / device.streams.length), 1, 17);
    this.canvas.style.height = `${this.topOf(device.streams.length) + 3}px`;
    this.canvas.width = this.canvas.height = 1;
  }

  topOf(row) {
    return DeviceLanes.HEADING + row * this.rowHeight;
  }

  draw(view) {
    const { top, bottom } = this.canvas.getBoundingClientRect();
    if (bottom < -innerHeight || top > 2 * innerHeight) return;
    const surface = new Surface(this.canvas);
    const { name, colour, streams } = this.device;
    const height = this.rowHeight - (this.rowHeight > 4 ? 2 : 0);
    surface.box(0, 7, 10, 10, colour);
    surface.text(name, 16, 12, { colour: surface.ink, font: "600 12px", room: surface.width - 16 });
    streams.forEach((stream, row) => {
      const y = this.topOf(row);
      if (height > 9) surface.text(stream.name, 16, y + height / 2, { room: LABEL_WIDTH - 22 });
      surface.box(LABEL_WIDTH, y, surface.width, height, surface.lane);
      this.drawSpans(surface, stream, view, y, height);
    });
  }

  /** A narrow span only adds to its pixels' cover, so a million cost no more boxes than a thousand. */
  drawSpans(surface, { spans, reach }, { from, to }, y, height) {
    const width = Math.max(1, surface.width - LABEL_WIDTH);
    const scale = width / (to - from);
    const cover = new Float32Array(width + 2);
    const { start, duration, kind, name } = spans;
    const colourOf = (i) => (kind[i] === ITEM ? this.device.colour : surface.copy);
    let narrow = 0;
    let drawnUntil = -1;
    for (let i = lowerBound(reach, from); i < start.length && start[i] < to; ++i) {
      const left = Math.max(0, (start[i] - from) * scale);
      const right = Math.min(width, (start[i] + duration[i] - from) * scale);
      if (right < left) continue;
      if (right - left < 10) {
        for (let x = Math.floor(left); x <= right; ++x) cover[x] += Math.min(right, x + 1) - Math.max(left, x) + 1e-6;
        narrow = i;
      } else if (right > drawnUntil + 0.5) {
        drawnUntil = right;
        const shade = kind[i] === ITEM ? this.run.shades.get(name[i]) : 1;
        surface.box(LABEL_WIDTH + Math.round(left), y, Math.round(right) - Math.round(left) - 1, height, colourOf(i), shade);
        if (right - left < 48 || height < 12) continue;
        const style = { colour: kind[i] === ITEM ? "#0c1220" : surface.card, room: right - left - 8, font: "10px" };
        surface.text(this.run.texts[name[i]], LABEL_WIDTH + left + 4, y + height / 2 + 0.5, style);
      }
    }
    cover.forEach((part, x) => {
      if (part > 0) surface.box(LABEL_WIDTH + x, y, 1, height, colourOf(narrow), Math.min(0.3 + 0.7 * part, 1));
    });
  }

  /** Of the span nearest to `time` in the row under the pointer, if one is within `slack`. */
  describe(pointer, time, slack) {
    const y = pointer.clientY - this.canvas.getBoundingClientRect().top;
    const stream = this.device.streams[Math.floor((y - DeviceLanes.HEADING) / this.rowHeight)];
    if (!stream) return hideTip();
    const { start, duration, kind, name, begin, end, epoch, bytes, from, to } = stream.spans;
    let best = -1;
    for (let i = lowerBound(stream.reach, time - slack), least = slack; start[i] <= time + slack; ++i) {
      const distance = Math.max(start[i] - time, time - start[i] - duration[i], 0);
      if (distance <= least) [best, least] = [i, distance];
    }
    if (best < 0) return hideTip();

    const text = (id) => element("bdi", this.run.texts[id]);
    const rows = [
      [labelled(this.device.name, this.device.colour), element("bdi", stream.name)],
      ["Start", formatInstant(start[best], Math.max(1, duration[best] / 10))],
      ["Time", formatTime(duration[best])],
    ];
    if (epoch[best] >= 0) rows.push(["Epoch", formatCount(epoch[best])]);
    if (end[best] > begin[best]) {
      rows.push([kind[best] === ITEM ? "Indices" : "Rows", `${formatCount(begin[best])} to ${formatCount(end[best])}`]);
    }
    if (kind[best] === COPY) rows.push(["Copy", element("span", text(from[best]), " → ", text(to[best]))]);
    if (bytes[best] >= 0) rows.push(["Size", formatBytes(bytes[best])]);
    const rate = (bytes[best] / duration[best]) * 1e9;
    if (rate > 0 && rate < Infinity) rows.push(["Rate", `${formatBytes(rate)}/s`]);
    showTip(pointer, text(name[best]), rows);
  }
}

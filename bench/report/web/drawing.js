// What the charts and tables share. Text reaches the page only as text nodes, or through fillText.

const LABEL_WIDTH = 150;
const PALETTE = ["#4c7bf3", "#17b1a4", "#f2a531", "#9a6cf0", "#6bb84a", "#ee7a52", "#3fb4e8", "#d774c4"];

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const deviceColour = (i) => PALETTE[i] ?? `hsl(${(i * 137.5) % 360} 55% 58%)`;

const formatCount = (count) => count.toLocaleString("en");
const formatShare = (share) => `${(share * 100).toFixed(1)}%`;

function inUnits(value, units) {
  const power = clamp(Math.floor(Math.log10(Math.max(value * 1.0005, 1)) / 3), 0, units.length - 1);
  return `${Number((value / 1000 ** power).toPrecision(3))} ${units[power]}`;
}
const TIME_UNITS = ["ns", "µs", "ms", "s"];
const formatTime = (time) => inUnits(time, TIME_UNITS);
const formatBytes = (bytes) => (bytes === null ? "–" : inUnits(bytes, ["B", "kB", "MB", "GB", "TB", "PB"]));

/** With as many digits as it takes to tell apart times that differ by `step`. */
function formatInstant(time, step, largest = time) {
  const power = clamp(Math.floor(Math.log10(Math.max(largest, 1)) / 3), 0, 3);
  const decimals = clamp(Math.ceil(power * 3 - Math.log10(step) - 1e-9), 0, power * 3);
  return `${(time / 1000 ** power).toFixed(decimals)} ${TIME_UNITS[power]}`;
}

/** The least of 1, 2, 5, 10, 20... that is not below `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** In <bdi>, a right-to-left name cannot reorder its neighbours. */
function labelled(name, colour) {
  const swatch = element("span");
  swatch.className = colour ? "swatch" : "swatch event";
  if (colour) swatch.style.background = colour;
  return element("span", swatch, element("bdi", name));
}

const tableRow = (cells, tag = "td") => element("tr", ...cells.map((cell) => element(tag, cell)));

function showTip(pointer, heading, rows) {
  const tip = byId("tip");
  tip.replaceChildren(element("b", heading), element("table", ...rows.map((cells) => tableRow(cells))));
  tip.hidden = false;
  const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
  tip.style.left = tip.style.top = "0";
  const { offsetWidth, offsetHeight } = tip;
  tip.style.left = beside(pointer.clientX, offsetWidth, document.documentElement.clientWidth);
  tip.style.top = beside(pointer.clientY, offsetHeight, innerHeight);
}

const hideTip = () => (byId("tip").hidden = true);

/** A cleared canvas, measured in CSS pixels. */
class Surface {
  constructor(canvas) {
    const style = getComputedStyle(canvas);
    for (const name of ["ink", "faint", "rule", "lane", "copy", "event", "card"]) {
      this[name] = style.getPropertyValue(`--${name}`);
    }
    this.family = style.fontFamily;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.textBaseline = "middle";
  }

  /** On whole screen pixels, or seams would show between neighbours. */
  box(x, y, width, height, colour, opacity = 1) {
    const snap = (place) => Math.round(place * devicePixelRatio) / devicePixelRatio;
    this.pen.fillStyle = colour;
    this.pen.globalAlpha = opacity;
    this.pen.fillRect(snap(x), snap(y), snap(x + width) - snap(x), snap(y + height) - snap(y));
    this.pen.globalAlpha = 1;
  }

  /** Cut short to fit `room`. */
  text(words, x, y, { colour = this.faint, align = "left", font = "11px", room = Infinity } = {}) {
    Object.assign(this.pen, { fillStyle: colour, textAlign: align, font: `${font} ${this.family}` });
    const letters = [...words.slice(0, 200)];
    let shown = letters.join("");
    for (let width; letters.length > 0 && (width = this.pen.measureText(shown).width) > room; ) {
      letters.length = Math.min(letters.length - 1, Math.floor((letters.length * room) / width));
      shown = `${letters.join("")}…`;
    }
    this.pen.fillText(shown, x, y);
  }

  /** Marks a controller event. */
  diamond(x, y) {
    this.pen.fillStyle = this.event;
    this.pen.fill(new Path2D(`M${x} ${y - 5} l5 5 l-5 5 l-5 -5 z`));
  }
}

// Unpacks what page.cpp packs. Times are nanoseconds from the first event.

const ITEM = 0;
const COPY = 1;

/** Each column was stored as the differences between its values. */
function restoreColumns(columns) {
  const restore = (steps) => {
    const values = new Float64Array(steps.length);
    for (let i = 0, sum = 0; i < steps.length; ++i) values[i] = sum += steps[i];
    return values;
  };
  return Object.fromEntries(Object.entries(columns).map(([key, steps]) => [key, restore(steps)]));
}

async function inflate(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; ++i) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

function restoreStream({ name, spans: columns }) {
  const spans = restoreColumns(columns);
  // The latest end so far. Unlike the ends it never falls, so it can be searched.
  const reach = new Float64Array(spans.start.length);
  for (let i = 0, latest = 0; i < reach.length; ++i) {
    reach[i] = latest = Math.max(latest, spans.start[i] + spans.duration[i]);
  }
  return { name, spans, reach };
}

/** An opacity for each task, by the number of its name, so that neighbouring tasks can be told apart. */
function shadesOfTasks(devices) {
  const shades = new Map();
  for (const { spans } of devices.flatMap((device) => device.streams)) {
    spans.name.forEach((name, i) => {
      if (spans.kind[i] === ITEM && !shades.has(name)) shades.set(name, [1, 0.66, 0.83][shades.size % 3]);
    });
  }
  return shades;
}

async function loadRun(base64) {
  const [first, ...lines] = (await inflate(base64)).split("\n");
  const head = JSON.parse(first);
  const devices = head.overview.devices.map((device, i) => ({ ...device, colour: deviceColour(i), streams: [] }));
  for (const line of lines) {
    const stream = JSON.parse(line);
    devices[stream.device].streams.push(restoreStream(stream));
  }
  const epochs = restoreColumns(head.epochs);
  epochs.firstPart = new Uint32Array(epochs.parts.length + 1);
  epochs.parts.forEach((count, i) => (epochs.firstPart[i + 1] = epochs.firstPart[i] + count));
  const length = Math.max(head.overview.time_ms * 1e6, 1);
  const [parts, retunes] = [head.parts, head.retunes].map(restoreColumns);
  return { ...head, devices, epochs, length, parts, retunes, shades: shadesOfTasks(devices) };
}

/** The first position in an ascending array whose value is not below `value`. */
function lowerBound(sorted, value) {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The mean of the epochs at positions `first` up to `last`. */
function meanEpoch({ epochs, parts, devices }, first, last) {
  const sums = { first, last, time: 0, indices: devices.map(() => 0), bytes: devices.map(() => 0) };
  for (let i = first; i < last; ++i) sums.time += (epochs.end[i] - epochs.start[i]) / (last - first);
  for (let i = epochs.firstPart[first]; i < epochs.firstPart[last]; ++i) {
    sums.indices[parts.device[i]] += parts.indices[i];
    sums.bytes[parts.device[i]] += parts.bytes[i] / (last - first);
  }
  const total = (values) => values.reduce((sum, value) => sum + value, 0);
  const indices = total(sums.indices) || 1;
  return { ...sums, shares: sums.indices.map((own) => own / indices), allBytes: total(sums.bytes) };
}

function addNote(sentence) {
  byId("notes").append(Object.assign(element("p", sentence), { className: "note" }));
}

function showOverview({ title, overview, devices, length }) {
  document.title = `${title} · yoke report`;
  byId("title").textContent = title;
  overview.notes.forEach(addNote);
  const figures = {
    Time: formatTime(overview.time_ms * 1e6),
    Epochs: formatCount(overview.epochs),
    Items: formatCount(overview.items),
    Copies: formatCount(overview.copies),
    Moved: formatBytes(overview.bytes),
    Retunes: formatCount(overview.retunes),
  };
  for (const [name, value] of Object.entries(figures)) {
    byId("figures").append(element("div", element("dt", name), element("dd", value)));
  }

  byId("devices").append(tableRow(["Device", "Indices", "Busy", "Copying", "Items", "Bytes in", "Bytes out"], "th"));
  for (const device of devices) {
    byId("legend").append(element("li", labelled(device.name, device.colour)));
    const shares = [device.share, (device.busy_ms * 1e6) / length, (device.copying_ms * 1e6) / length].map(formatShare);
    const bytes = [device.bytes_in, device.bytes_out].map(formatBytes);
    byId("devices").append(
      tableRow([labelled(device.name, device.colour), ...shares, formatCount(device.items), ...bytes]),
    );
  }
  if (overview.retunes > 0) byId("legend").append(element("li", labelled("retune")));
}

/** A row leads to its epoch and the two after it, where the effect shows. */
function listRetunes({ retunes, epochs, texts }, timeline) {
  const MOST_ROWS = 500;
  const table = byId("retunes");
  const count = retunes.time.length;
  table.append(tableRow(count > 0 ? ["Reason", "Epoch", "At"] : ["This trace records none."], "th"));
  retunes.time.subarray(0, MOST_ROWS).forEach((time, i) => {
    const row = tableRow([labelled(texts[retunes.reason[i]]), formatCount(retunes.epoch[i]), formatTime(time)]);
    row.tabIndex = 0;
    row.onclick = () => {
      const last = epochs.number.length - 1;
      if (last < 0) return;
      const first = Math.min(lowerBound(epochs.number, retunes.epoch[i]), last);
      timeline.show(epochs.start[first], epochs.end[Math.min(first + 2, last)]);
      byId("timeline").scrollIntoView({ block: "nearest" });
    };
    row.onkeydown = (press) => press.key === "Enter" && row.onclick();
    table.append(row);
  });
  if (count > MOST_ROWS) table.append(tableRow([`The charts mark ${formatCount(count - MOST_ROWS)} more.`], "th"));
}

function showRun(run) {
  showOverview(run);
  const hasEpochs = run.overview.epochs > 0;
  if (!hasEpochs) addNote("The trace holds no items.");
  byId("epochs").hidden = !hasEpochs;
  document.querySelector("main").hidden = false;
  const chart = new EpochChart(run, byId("epoch-chart"), (from, to) => timeline.show(from, to));
  const timeline = new Timeline(run, byId("timeline"), (view) => hasEpochs && chart.draw(view));
  listRetunes(run, timeline);
}

try {
  showRun(await loadRun(byId("data").textContent));
} catch (failure) {
  byId("title").textContent = "This page cannot be shown";
  addNote(`It is damaged, or the browser is too old to unpack it: ${failure.message}`);
  throw failure;
}

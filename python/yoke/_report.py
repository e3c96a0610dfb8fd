"""What a run did, as text and as a table for notebooks."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape

from . import _core


@dataclass(frozen=True)
class DeviceReport:
    name: str
    share: float
    """Its part of the last epoch's indices. The rest is over the whole run."""
    indices: int
    items: int
    steals: int
    busy_seconds: float
    wait_seconds: float
    copy_seconds: float
    bytes_in: int
    bytes_out: int
    peak_memory_bytes: int
    """Since the executor was made."""


_COLUMNS = {
    "device": "{0.name}",
    "share": "{0.share:.1%}",
    "indices": "{0.indices:,}",
    "steals": "{0.steals:,}",
    "busy": "{0.busy_seconds:.3g} s",
    "waiting": "{0.wait_seconds:.3g} s",
    "bytes in": "{0.bytes_in:,}",
    "bytes out": "{0.bytes_out:,}",
}


@dataclass(frozen=True, repr=False)
class Report:
    epochs: int
    seconds: float
    efficiency: float
    bottleneck: str
    devices: tuple[DeviceReport, ...]
    notes: tuple[str, ...]
    """Such as why a device had no share, or a GPU could not be opened."""
    _text: str

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        caption = f"{self.epochs:,} epoch{'s' * (self.epochs != 1)} in {self.seconds:.3g} s"
        head = row("th", list(_COLUMNS))
        body = "".join(row("td", [form.format(device) for form in _COLUMNS.values()]) for device in self.devices)
        findings = (f"Efficiency {self.efficiency:.1%}. Bottleneck: {self.bottleneck}", *self.notes)
        table = f"<table><caption>{caption}</caption><thead>{head}</thead><tbody>{body}</tbody></table>"
        return table + "".join(f"<p>{escape(each)}</p>" for each in findings)


def report_of(run: _core.Report) -> Report:
    devices = tuple(DeviceReport(**fields) for fields in run.devices())
    notes = (*run.left_out(), *run.notes())
    return Report(run.epochs(), run.seconds(), run.efficiency(), run.bottleneck(), devices, notes, run.text().rstrip())

"""`yoke-bench report`, from outside. YOKE_BENCH names the program."""

import base64
import gzip
import itertools
import json
import os
import re
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

HERE = Path(__file__).resolve().parent
SAMPLE = (HERE / "traces/trace-v1.json").read_text(encoding="utf-8")
ODD_NAME = '"it\'s" </script><img src=x onerror=alert(1)> <!-- {{data}} \\ ж 漢 שלום'


def renamed(name):
    """The sample with that name in place of a device's, a stream's, a task's, a buffer's and a reason."""
    return re.sub('"(a|copies in|sweep|grid|the first timings)"', lambda _: json.dumps(name), SAMPLE)


def values(column):
    return list(itertools.accumulate(column))


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def bench(self, *arguments):
        command = [os.environ["YOKE_BENCH"], *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8", errors="replace")

    def run_report(self, trace, *options):
        (self.folder / "t.json").write_bytes(trace if isinstance(trace, bytes) else trace.encode())
        return self.bench("report", "t.json", *options)

    def report(self, trace):
        done = self.run_report(trace, "--json")
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)


class Report(InFolder):
    def page(self):
        """Its text without the data, the head of the data, and the streams."""
        text = (self.folder / "t.html").read_text(encoding="utf-8")
        packed = re.search('octet-stream">([^<]*)<', text).group(1)
        head, *streams = map(json.loads, zlib.decompress(base64.b64decode(packed, validate=True)).split(b"\n"))
        return text.replace(packed, ""), head, streams

    def assert_refused(self, trace, cause, *options):
        done = self.run_report(trace, *options)
        self.assertEqual(done.returncode, 2)
        self.assertIn(cause, done.stderr)

    def test_the_sample_of_version_1_adds_up(self):
        found = self.report(SAMPLE)
        totals = [found[key] for key in ("time_ms", "epochs", "items", "copies", "bytes", "retunes", "notes")]
        self.assertEqual(totals, [10, 2, 5, 4, 10800, 1, []])
        rows = [list(device.values()) for device in found["devices"]]
        self.assertEqual(rows, [["a", 0.625, 5, 2, 3, 3, 6000, 800], ["b", 0.375, 7.5, 1, 2, 1, 4000, 2000]])

        _, head, streams = self.page()
        self.assertEqual(values(head["parts"]["indices"]), [500, 500, 750, 250])
        self.assertEqual(values(head["parts"]["bytes"]), [4000, 4000, 2800, 0])
        self.assertEqual(values(head["epochs"]["end"]), [6e6, 10e6])
        self.assertEqual([each["name"] for each in streams if each["device"] == 1], ["stream 0", "copies in"])
        self.assertEqual(values(streams[0]["spans"]["start"]), [1e6, 6.5e6])

    def test_a_trace_without_bytes_or_retunes_opens(self):
        found = self.report((HERE / "traces/trace-v1-without-bytes.json").read_bytes())
        self.assertEqual([found[key] for key in ("epochs", "items", "bytes", "retunes")], [2, 4, None, 0])
        self.assertEqual([device["share"] for device in found["devices"]], [0.75, 0.25])

    def test_it_agrees_with_the_simulator(self):
        scenario = HERE / "slowdown.json"
        simulated = json.loads(self.bench("simulate", scenario, "--trace", "run.json", "--json").stdout)
        found = self.report((self.folder / "run.json").read_bytes())
        self.assertGreater(found["retunes"], 0)
        for ours, theirs in zip(found["devices"], simulated["devices"]):
            for key in ("name", "items", "bytes_in", "bytes_out"):
                self.assertEqual(ours[key], theirs[key])

    def test_a_trace_reads_the_same_however_it_was_saved(self):
        plain = self.report(SAMPLE)
        for saved in (
            gzip.compress(SAMPLE.encode()),
            SAMPLE.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
            json.dumps(json.loads(SAMPLE), indent=2, sort_keys=True),
            SAMPLE.replace('"args":{', '"later":{"ts":[{"bytes":1}]},"args":{"later":{"epoch":9},'),
        ):
            self.assertEqual(self.report(saved), plain)

    def test_a_trace_cut_anywhere_gives_its_whole_events_and_a_note(self):
        for length in [*range(SAMPLE.index("[") + 1, len(SAMPLE) - 2, 97), len(SAMPLE) - 2]:
            found = self.report(SAMPLE[:length])
            self.assertIn("cut short", found["notes"][0])
            self.assertEqual(found["items"], len(re.findall('"item".*}}', SAMPLE[:length])))

    def test_a_trace_of_very_many_devices_gives_the_first_and_a_note(self):
        trace = json.loads(SAMPLE)
        item = next(event for event in trace["traceEvents"] if event.get("cat") == "item")
        trace["traceEvents"] = [item | {"pid": pid} for pid in [*range(1100), 0]]
        found = self.report(json.dumps(trace))
        self.assertEqual([len(found["devices"]), found["items"]], [1024, 1025])
        self.assertEqual(found["notes"], ["Only the first 1024 of the trace's devices are shown."])

    def test_a_page_that_is_replaced_keeps_its_permissions(self):
        self.report(SAMPLE)
        for mode in (0o600, 0o666):
            (self.folder / "t.html").chmod(mode)
            self.report(SAMPLE)
            self.assertEqual((self.folder / "t.html").stat().st_mode & 0o777, mode)

    def test_names_reach_the_page_only_as_data(self):
        self.report(SAMPLE)
        plain, _, _ = self.page()
        self.report(renamed(ODD_NAME))
        text, head, _ = self.page()
        self.assertEqual(text, plain)
        self.assertIn(ODD_NAME, head["texts"])
        self.assertNotRegex(text, r"https?:|innerHTML|\bsrc=")

    def test_the_sample_of_version_2_gives_the_same_page(self):
        old = self.report(SAMPLE), self.page()
        new = self.report((HERE / "traces/trace-v2.json").read_bytes()), self.page()
        self.assertEqual(new, old)

    def test_a_dangling_link_stays_and_gets_its_file(self):
        (self.folder / "link.html").symlink_to("t.html")
        self.assertEqual(self.run_report(SAMPLE, "-o", "link.html").returncode, 0)
        self.assertTrue((self.folder / "link.html").is_symlink())
        self.assertIn("sweep", self.page()[1]["texts"])

    def test_a_simulated_trace_goes_only_into_a_pipe_that_is_read(self):
        simulate = "simulate", HERE.parent / "scenarios/one-epoch.json", "--trace"
        os.mkfifo(self.folder / "pipe")
        self.assertIn("nothing reads from it", self.bench(*simulate, "pipe").stderr)
        self.assertIn('"traceEvents"', self.bench(*simulate, "/dev/stdout").stdout)

    def test_a_bad_trace_is_refused_with_the_cause(self):
        for old, new, cause in (
            ('Version":1', 'Version":3', "a trace of version 3, and this yoke-bench reads up to version 2"),
            ('Version":1', 'Version":"1"', "yokeTraceVersion must be a whole number"),
            ("yokeTraceVersion", "other", "not a yoke trace"),
            ("traceEvents", "events", "traceEvents is missing"),
            ("[\n", "[3,", "traceEvents must be a list of objects"),
            ('"dur":1000.0', '"dur":-1', "traceEvents[7].dur must be a number from 0"),
            ('"dur":1000.0', '"dur":1,"dur":2', "traceEvents[7].dur is there twice"),
            ('"pid":1', '"pid":1e30', "pid must be a number"),
            ('"end":250', '"end":2.5', "args.end must be a whole number"),
            ('"end":750', '"end":1', "args.end is before args.begin"),
            ('"ts":1500.0', '"ts":15 00', "line 12"),
            ('"ph":"X"', '"ph":"x"', "ph must be a phase"),
            ('"cat":"item"', '"cat":"Item"', "cat must be in lower case"),
            ("[\n", '[{"x":' + "[" * 99, "nested"),
            ("]}\n", ']}{"', "not valid JSON"),
        ):
            with self.subTest(cause):
                self.assert_refused(SAMPLE.replace(old, new), cause)
        self.assert_refused("", "empty")
        self.assert_refused(SAMPLE.encode("utf-16"), "expected JSON as plain UTF-8 text")
        self.assertEqual(os.listdir(self.folder), ["t.json"])

    def test_no_file_is_lost(self):
        (self.folder / "link.html").symlink_to("t.json")
        (self.folder / "other.json").write_text("{}")
        old = "<!DOCTYPE html>\n<!-- yoke report --><old>"
        (self.folder / "t.html").write_text(old)
        (self.folder / "index.html").write_text("<!DOCTYPE html>\n<p>Mine")
        os.mkfifo(self.folder / "pipe")
        self.assert_refused(SAMPLE, "overwrite the trace", "-o", "./t.json")
        self.assert_refused(SAMPLE, "overwrite the trace", "-o", "link.html")
        self.assert_refused(SAMPLE, "not an earlier report", "-o", "other.json")
        self.assert_refused(SAMPLE, "not an earlier report", "-o", "index.html")
        self.assert_refused(SAMPLE, "not a plain file", "-o", "pipe")
        self.assert_refused(SAMPLE, "cannot be written", "-o", "nowhere/t.html")
        self.assertEqual((self.folder / "t.json").read_text(), SAMPLE)
        self.assert_refused("{}", "not a yoke trace")
        self.assertEqual((self.folder / "t.html").read_text(), old)


if __name__ == "__main__":
    unittest.main()

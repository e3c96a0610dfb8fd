"""Graphs with Python bodies, on the CPU and emulated devices."""

import ast
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref
from pathlib import Path

import numpy as np
import pytest

import yoke

N = 3000


@pytest.fixture
def executor():
    return yoke.Executor([yoke.host_device(2), yoke.emulated_device(), yoke.emulated_device(2)])


def axpy(_, x, y):
    y += 2 * x


def test_importing_needs_neither_torch_nor_spark():
    code = "import sys, yoke; print(sorted({'torch', 'pyspark', 'pyarrow'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_the_stubs_name_what_the_extension_has():
    folder = Path(yoke.__file__).parent
    assert (folder / "py.typed").exists()

    def check(nodes, owner):
        stated = {node.name: node for node in nodes if isinstance(node, (ast.ClassDef, ast.FunctionDef))}
        assert stated.keys() - {"__init__"} == {name for name in vars(owner) if not name.startswith("_")}
        for name, node in stated.items():
            if isinstance(node, ast.ClassDef) and not node.bases:
                check(node.body, getattr(owner, name))

    check(ast.parse((folder / "_core.pyi").read_text()).body, yoke._core)


def test_rows_stay_on_the_devices_between_runs(executor):
    x, y = yoke.Buffer(np.arange(N, dtype=np.float32)), yoke.Buffer.zeros(N, np.float32)
    graph = yoke.Graph()
    graph.for_chunks("axpy", N, [yoke.read(x), yoke.update(y)], axpy).pin([1, 1, 1])
    first, second = executor.run(graph, 3), executor.run(graph, 2)
    assert [device.indices for device in first.devices] == [N, N, N]
    assert first.devices[1].bytes_in > 0
    assert [device.bytes_in + device.bytes_out for device in second.devices] == [0, 0, 0]
    np.testing.assert_array_equal(y.read(), 10 * np.arange(N))
    x.write()[:] = -5 * np.arange(N)
    executor.run(graph)
    assert not y.read().any()


def test_a_borrowed_array_is_not_copied_and_is_current_after_each_run(executor):
    x, y = np.ones((N, 2, 3)), np.zeros((N, 2, 3))
    shared = []

    def body(chunk, x_rows, y_rows):
        assert x_rows.shape == (chunk.end - chunk.begin, 2, 3) and not x_rows.flags.writeable
        shared.append((chunk.device, np.shares_memory(y_rows, y), chunk.stream))
        y_rows += x_rows

    graph = yoke.Graph()
    graph.for_chunks("add", N, [yoke.read(yoke.borrow(x)), yoke.update(yoke.borrow(y))], body).pin([1, 1, 0])
    executor.run(graph)
    x[:] = 5
    executor.run(graph)
    assert (y == 6).all()
    assert set(shared) == {(0, True, None), (1, False, None)}


def test_pytorch_tensors_serve_as_buffers_and_as_views(executor):
    torch = pytest.importorskip("torch")
    tensor = torch.arange(N, dtype=torch.float64)
    graph = yoke.Graph()
    graph.for_chunks("negate", N, [yoke.update(yoke.borrow(tensor))], lambda _, rows: torch.from_dlpack(rows).neg_())
    executor.run(graph)
    assert torch.equal(tensor, -torch.arange(N, dtype=torch.float64))


def test_a_numba_kernel_serves_as_a_body(executor):
    @pytest.importorskip("numba").njit(nogil=True)
    def number(first, rows):
        for i in range(len(rows)):
            rows[i] = first + i

    out = yoke.Buffer.zeros(N, np.int32)
    graph = yoke.Graph()
    graph.for_chunks("number", N, [yoke.overwrite(out)], lambda chunk, rows: number(chunk.begin, rows)).pin([1, 1, 1])
    executor.run(graph)
    np.testing.assert_array_equal(out.read(), np.arange(N))


@pytest.mark.parametrize("mapper, mode", [(yoke.halo, "clip"), (yoke.periodic, "wrap")])
def test_a_stencil_with_swapped_buffers_matches_numpy(executor, mapper, mode):
    expected = np.random.default_rng(0).random(N)
    old, new = yoke.Buffer(expected), yoke.Buffer.zeros(N)

    def smooth(chunk, source, target):
        def at(rows):
            return source[((rows.clip(0, N - 1) if mode == "clip" else rows) - chunk.first_rows[0]) % N]

        rows = np.arange(chunk.begin, chunk.end)
        target[:] = (at(rows - 1) + at(rows + 1)) / 2

    graph = yoke.Graph()
    graph.for_chunks("smooth", N, [yoke.read(old, mapper(1)), yoke.overwrite(new)], smooth).pin([2, 1, 1])
    left = iter(range(4, -1, -1))
    report = executor.run_until(graph, lambda: yoke.swap_contents(old, new) or next(left) == 0)
    for _ in range(5):
        expected = (expected.take(np.arange(N) - 1, mode=mode) + expected.take(np.arange(N) + 1, mode=mode)) / 2
    assert report.epochs == 5
    np.testing.assert_array_equal(old.read(), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_accumulations(executor, dtype):
    values = yoke.Buffer(np.arange(5, N + 5, dtype=dtype) % 1000 + 3)
    total, running, least, most = (yoke.Buffer(np.array([7], dtype)) for _ in range(4))

    def body(_, values, total, running, least, most):
        total += values.sum()
        running += len(values)
        np.minimum(least, values.min(), out=least)
        np.maximum(most, values.max(), out=most)

    sums = [yoke.accumulate(total), yoke.accumulate_into(running)]
    extremes = [yoke.accumulate(least, op="min"), yoke.accumulate(most, op="max")]
    graph = yoke.Graph()
    graph.for_chunks("statistics", N, [yoke.read(values), *sums, *extremes], body).pin([1, 1, 1])
    executor.run(graph, 2)
    assert [each.read()[0] for each in (total, running, least, most)] == [values.read().sum(), 7 + 2 * N, 3, 1002]


def test_unsplit_tasks_and_the_settings_of_nodes(executor):
    rows = yoke.Buffer.zeros((100, 2), np.int64)
    chunks, seen = [], []
    graph = yoke.Graph()
    graph.task("fill", [yoke.overwrite(rows, yoke.rows(10, 20))], lambda c, view: view.fill(c.device)).only_on([2])
    look = graph.host_task("look", [yoke.read(rows)], lambda view: seen.append((int(view.sum()), len(chunks))))
    look.precede(graph.for_chunks("list", 7, [], chunks.append).resize(100).align(8).min_item(16))
    executor.run(graph)
    assert seen == [(2 * 20, 0)]
    assert sorted(i for chunk in chunks for i in range(chunk.begin, chunk.end)) == list(range(100))
    assert all(chunk.begin % 8 == 0 and chunk.end - chunk.begin >= 16 for chunk in chunks)


def test_empty_buffers_do_no_harm(executor):
    shapes = []
    graph = yoke.Graph()
    graph.for_chunks("none", 0, [yoke.read(yoke.borrow(np.zeros(0)))], pytest.fail)
    graph.host_task("look", [yoke.read(yoke.Buffer.zeros((0, 4)))], lambda view: shapes.append(view.shape))
    executor.run(graph)
    assert shapes == [(0, 4)]


def test_the_gil_is_released_while_a_run_or_a_read_waits(executor):
    value = yoke.Buffer.zeros(1)
    started, allowed = threading.Event(), threading.Event()
    graph = yoke.Graph()
    graph.host_task("wait", [yoke.update(value)], lambda view: (started.set(), allowed.wait(), view.fill(1)))
    runner = threading.Thread(target=executor.run, args=[graph])
    runner.start()
    started.wait()
    threading.Timer(0.05, allowed.set).start()
    assert value.read()[0] == 1
    runner.join()


def test_ctrl_c_stops_an_endless_run_and_the_executor_goes_on(executor):
    calls = []

    def body(_):
        calls.append(None)
        if len(calls) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.001)

    graph = yoke.Graph()
    graph.task("endless", [], body)
    former = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    with pytest.raises(KeyboardInterrupt):
        executor.run_until(graph, lambda: False)
    signal.signal(signal.SIGINT, former)
    before = len(calls)
    assert executor.run(graph, 2).epochs == 2
    assert len(calls) == before + 2


@pytest.mark.parametrize("device", [0, 1])
def test_a_bodys_exception_keeps_its_type_and_traceback_but_no_views(executor, device):
    def deep_inside(view):
        raise KeyError("lost")

    graph = yoke.Graph()
    accesses = [yoke.read(yoke.Buffer.zeros(N))]
    graph.for_chunks("fail", N, accesses, lambda _, view: deep_inside(view)).only_on([device])
    with pytest.raises(KeyError, match="lost") as failure:
        executor.run(graph)
    frame, _ = list(traceback.walk_tb(failure.tb))[-1]
    assert (frame.f_code.co_name, frame.f_locals) == ("deep_inside", {})
    with pytest.raises(ZeroDivisionError):
        executor.run_until(yoke.Graph(), lambda: 1 / 0)


def test_a_body_may_run_another_graph(executor):
    calls = []
    inner, outer = yoke.Graph(), yoke.Graph()
    inner.task("inner", [], calls.append)
    outer.task("outer", [], lambda _: executor.run(inner, 3))
    executor.run(outer, 2)
    assert len(calls) == 6


def test_a_graph_keeps_what_it_needs_and_a_cycle_is_collected(executor):
    class Solver:
        def __init__(self):
            self.graph = yoke.Graph()
            self.graph.host_task("sum", [yoke.read(yoke.borrow(np.ones(10**6)))], self.body)

        def body(self, view):
            self.total = view.sum()

    solver = Solver()
    view = yoke.Buffer(np.ones(10**6)).read()
    gc.collect()
    executor.run(solver.graph)
    assert solver.total == view.sum() == 10**6
    solver = weakref.ref(solver)
    gc.collect()
    assert solver() is None


def test_a_report_prints_as_text_and_as_escaped_html(executor):
    graph = yoke.Graph()
    graph.for_chunks("<b>", 10, [], lambda _: None).only_on([0])
    report = executor.run(graph, 2)
    assert "2 epochs" in repr(report) and report.devices[2].name in str(report)
    page = yoke.Report(**{**vars(report), "bottleneck": "<b>"})._repr_html_()
    assert page.count("<tr>") == 4 and "&lt;b&gt;" in page and "<b>" not in page


def test_a_gpu_body_gets_the_stream_and_views_by_the_cuda_array_interface():
    calls = []
    accesses = [yoke.read(yoke.Buffer.zeros((9, 4), np.float32))]
    yoke._body.Launcher(lambda *arguments: calls.append(arguments), accesses, True)([(4096, 2, 5)], 3, 6, 1, 0, 77, 2)
    ((chunk, view),) = calls
    assert (chunk.stream, chunk.ordinal, chunk.first_rows) == (77, 2, (2,))
    assert view.__cuda_array_interface__ == {"version": 3, "data": (4096, False), "shape": (5, 4), "typestr": "<f4"}
    with pytest.raises(TypeError, match="on a GPU"):
        np.asarray(view)


class OnGpu:
    __dlpack__ = None

    def __dlpack_device__(self):
        return 2, 0


def ten(dtype=np.float64):
    return yoke.Buffer.zeros(10, dtype)


def run_task(size, accesses, body=print, **gpu):
    graph = yoke.Graph()
    graph.for_chunks("t", size, accesses, body, **gpu)
    yoke.Executor([yoke.host_device(1)]).run(graph)


@pytest.mark.parametrize(
    "kind, message, action",
    [
        (ValueError, "not C-contiguous", lambda: yoke.borrow(np.zeros((4, 4))[:, :2])),
        (ValueError, "not aligned", lambda: yoke.borrow(np.zeros(17, np.uint8)[1:].view(np.float64))),
        (TypeError, "not dtype object", lambda: yoke.Buffer(np.array([None]))),
        (TypeError, "byte order", lambda: yoke.borrow(np.zeros(3, ">f4"))),
        (TypeError, "no mask", lambda: yoke.Buffer(np.ma.zeros(3))),
        (TypeError, "DLPack array, not list", lambda: yoke.Buffer([1, 2])),
        (ValueError, "on a device", lambda: yoke.Buffer(OnGpu())),
        (ValueError, "at least one axis", lambda: yoke.Buffer(np.array(1))),
        (ValueError, "an extent must be from 0", lambda: yoke.Buffer.zeros((3, -1))),
        (yoke.Error, "overflows", lambda: yoke.Buffer.zeros((2**40, 2**40))),
        (ValueError, "read-only", lambda: yoke.update(yoke.borrow(np.frombuffer(bytes(8))))),
        (ValueError, "read-only", lambda: ten().read().fill(1)),
        (ValueError, "one shape and dtype", lambda: yoke.swap_contents(ten(), ten(np.int64))),
        (TypeError, "not dtype uint8", lambda: yoke.accumulate(ten(np.uint8))),
        (ValueError, "op must be", lambda: yoke.accumulate(ten(), op="mean")),
        (TypeError, "type Buffer, not ndarray", lambda: yoke.read(np.zeros(3))),
        (TypeError, "type Access, not Buffer", lambda: run_task(10, [ten()])),
        (TypeError, "must be a list", lambda: run_task(10, yoke.read(ten()))),
        (TypeError, "size must be an integer", lambda: run_task(1e3, [])),
        (TypeError, "needs a body", lambda: run_task(10, [], None)),
        (yoke.Error, "10 rows", lambda: run_task(11, [yoke.read(ten())])),
        (yoke.Error, "a race", lambda: run_task(10, [yoke.update(ten(), yoke.halo(1))])),
        (yoke.Error, 'task "t"', lambda: run_task(10, [], None, cuda=print)),
        (yoke.Error, "at least one device", lambda: yoke.Executor([])),
        (yoke.Error, "slowdown", lambda: yoke.emulated_device(0.5)),
        (yoke.Error, "(?i)gpu|cuda", lambda: yoke.cuda_device(999)),
    ],
)
def test_bad_input_is_named(kind, message, action):
    with pytest.raises(kind, match=message):
        action()


def test_the_program_of_the_manual(capsys):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    exec(page.split("```python\n")[1].split("```")[0], {})
    assert "20 epochs" in capsys.readouterr().out

"""yoke.spark on a real local Spark with two workers."""

import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from pyspark import cloudpickle
from pyspark.resource import ResourceInformation
from pyspark.sql import SparkSession
from pyspark.sql.functions import expr

import yoke.spark
from yoke.spark import _columns, _devices, _messages, _worker

cloudpickle.register_pickle_by_value(sys.modules[__name__])

ROWS = 6000
POINT = "array(float(id), float(1))"
TOTAL = [ROWS * (ROWS - 1) / 2, ROWS]


@pytest.fixture(scope="module")
def spark():
    # The jobs are too short to repay Java's optimising compiler.
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_SUBMIT_OPTS="-XX:TieredStopAtLevel=1"
    )
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 500,
    }
    with SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate() as session:
        yield session


def table_of(spark, point=POINT, rows=ROWS, **options):
    return yoke.spark.Table(spark.range(rows, numPartitions=4), expr(point).alias("a.point"), **options)


def add_up(_, points, total):
    total += points.sum(axis=0, dtype=np.float64)


def total_of(table, body=add_up):
    return table.aggregate(body, sums=[np.zeros(2)])[0].tolist()


def rows_loaded(table):
    return sum(worker.rows_loaded for worker in table.workers)


def bytes_copied(table):
    return sum(device.bytes_in for worker in table.workers for run in worker.runs for device in run.devices)


def kill(worker):
    pid = int(worker.name.split(":")[1])
    os.kill(pid, signal.SIGKILL)
    while Path(f"/proc/{pid}").exists() and "zombie" not in Path(f"/proc/{pid}/status").read_text():
        time.sleep(0.01)


def test_rows_cross_once_to_python_and_once_to_each_device(spark):
    table = table_of(spark, emulated=[1, 2])
    assert total_of(table) == TOTAL
    assert (rows_loaded(table), bytes_copied(table)) == (ROWS, 2 * ROWS * 8)
    for _ in range(5):
        assert total_of(table) == TOTAL
        assert (rows_loaded(table), bytes_copied(table)) == (0, 0)


def test_columns_inputs_and_sums_come_in_order(spark):
    def body(_, ids, points, weights, by_parity, count):
        np.add.at(by_parity, ids % 2, points @ weights)
        count += len(ids)

    table = yoke.spark.Table(spark.range(10, numPartitions=16).select("id", expr(POINT)))
    start = np.array([100])
    for weights, expected in [([1, 0], [20, 25]), ([2, 3], [55, 65])]:
        by_parity, count = table.aggregate(body, inputs=[weights], sums=[np.zeros(2), start])
        assert (by_parity.tolist(), count.tolist(), start.tolist()) == (expected, [110], [100])
    assert total_of(table_of(spark, rows=0)) == [0, 0]


def test_only_a_lost_workers_partitions_are_loaded_again(spark):
    table = table_of(spark)
    total_of(table)
    lost = table.workers[0]
    kill(lost)
    assert (total_of(table), rows_loaded(table)) == (TOTAL, lost.rows_loaded)
    assert (total_of(table), rows_loaded(table)) == (TOTAL, 0)


def test_a_worker_may_die_in_the_middle_of_a_call(spark, tmp_path):
    def die_once(chunk, points, total):
        add_up(chunk, points, total)
        try:
            (tmp_path / "died").mkdir()
        except FileExistsError:
            return
        os._exit(1)

    table = table_of(spark)
    total_of(table)
    assert total_of(table, die_once) == TOTAL
    assert rows_loaded(table) > 0


def test_partitions_that_come_back_changed_are_an_error(spark):
    table = table_of(spark, "array(double(reflect('java.lang.Math', 'random')), 1d)")
    total_of(table)
    kill(table.workers[0])
    with pytest.raises(RuntimeError, match="no longer what they were"):
        total_of(table)


def test_a_bodys_exception_reaches_the_driver_and_the_rows_stay(spark):
    def faulty(*_):
        raise KeyError("lost")

    table = table_of(spark)
    total_of(table)
    with pytest.raises(KeyError, match="lost") as failure:
        total_of(table, faulty)
    assert "in faulty" in str(failure.value.__cause__)
    assert (total_of(table), rows_loaded(table)) == (TOTAL, 0)


@pytest.mark.parametrize(
    "point, message",
    [
        (f"if(id = 2007, null, {POINT})", "column a.point, partition 1: row 507 is null"),
        ("array_repeat(1, if(id < 3000, 2, 1))", "rows have 2 values in partition 0, and 1 in partition 2"),
    ],
)
def test_bad_rows_are_named(spark, point, message):
    with pytest.raises(ValueError, match=message):
        total_of(table_of(spark, point))


def test_bad_arguments_are_refused_on_the_driver(spark):
    with pytest.raises(TypeError, match="not array<string>"):
        table_of(spark, "array('1')")
    with pytest.raises(yoke.Error, match="slowdown"):
        table_of(spark, emulated=[0.5])
    with pytest.raises(TypeError, match="not dtype bool"):
        table_of(spark).aggregate(add_up, sums=[[True]])


def test_closing_frees_the_rows(spark):
    with table_of(spark) as table:
        total_of(table)
    with pytest.raises(ValueError, match="closed"):
        total_of(table)
    name = table._id

    def count_held(_, points, total):
        total += sum(held == name for held, _ in list(sys.modules["yoke.spark._worker"]._held))

    assert total_of(table_of(spark), count_held) == [0, 0]


# The rest needs no JVM.


def column(rows):
    return pa.array(rows, pa.list_(pa.float32()))


@pytest.mark.parametrize(
    "batch, message",
    [
        (column([[1, 2]] * 9 + [None])[8:], "row 4 is null"),
        (column([[1, 2], [1, 2], [1, None]])[1:], "row 4 has a null at position 1"),
        (column([[1, 2, 3], [4]]), "row 3 has 3 values, and the first has 2"),
    ],
)
def test_a_reader_ignores_what_lies_outside_a_slice_and_counts_rows(batch, message):
    reader = _columns.ColumnReader("x", 0)
    assert reader.read(column([None, [None], [1, 2], [3, 4], [5, 6], []])[2:5]).tolist() == [[1, 2], [3, 4], [5, 6]]
    with pytest.raises(ValueError, match=message):
        reader.read(batch)


def task(cores=1, **resources):
    return SimpleNamespace(cpus=lambda: cores, resources=lambda: resources, partitionId=lambda: 0)


def test_a_worker_takes_what_spark_grants():
    granted = task(6, gpu=ResourceInformation("gpu", ["3", "1"]))
    with mock.patch("yoke.cuda_device", return_value=yoke.emulated_device()) as opened:
        devices = _devices.devices_of(granted, True, ())
        assert _devices.devices_of(granted, True, ()) is devices
    assert opened.call_args_list == [mock.call(1), mock.call(3)]
    assert devices.listed[0].name == yoke.host_device(4).name
    with mock.patch("yoke.cuda_devices", return_value=[yoke.emulated_device()] * 3):
        assert len(_devices.devices_of(task(6), True, ()).listed) == 4
        assert len(_devices.devices_of(task(6), False, ()).listed) == 1


def test_a_device_that_is_too_small_stops_getting_every_row():
    with mock.patch(
        "yoke.cuda_devices", return_value=[yoke.emulated_device(memory_bytes=size) for size in (30_000, 10**6)]
    ):
        devices = _devices.Devices(1, None, ())
    batches = [[yoke.Buffer(np.ones(1000))] for _ in range(8)]
    runs = [devices.keep(batches)[0].devices for _ in range(3)]
    assert [(small.bytes_in > 0, large.bytes_in) for _, small, large in runs] == [(True, 64_000), (True, 0), (False, 0)]


def test_the_next_batch_is_read_while_this_one_runs():
    reading_second = threading.Event()

    def batches():
        yield pa.record_batch([column([[1, 2]])], ["x"])
        reading_second.set()
        yield pa.record_batch([column([[3, 4]])], ["x"])

    def body(chunk, points, total):
        assert reading_second.wait(60)
        add_up(chunk, points, total)

    call = _messages.Call("overlap", body, None, [], [((2,), np.float64)], ())
    request = _messages.Request("job", "table", frozenset(["table"]), {}, frozenset(), ["x"], call)
    with mock.patch.object(_worker.TaskContext, "get", task):
        (record,) = _worker.load(request, batches())
    assert cloudpickle.loads(record[0][0].as_py()).sums[0].tolist() == [4, 6]

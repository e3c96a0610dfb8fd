"""Python bodies and yoke.torch on a real GPU. One card is enough, and without one these are skipped."""

import copy
import os
import warnings
from itertools import chain

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

import yoke
import yoke.torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

N = 1_000_003
SAMPLES = 9001


def with_numpy(_, x, y):
    y += 2 * x


def cupy_body():
    cupy = pytest.importorskip("cupy")

    def body(chunk, x, y):
        with cupy.cuda.ExternalStream(chunk.stream):
            cupy.asarray(y)[...] += 2 * cupy.asarray(x)

    return body


def torch_body():
    def body(chunk, x, y):
        with torch.cuda.stream(torch.cuda.ExternalStream(chunk.stream, chunk.ordinal)):
            torch.as_tensor(y, device="cuda").add_(torch.as_tensor(x, device="cuda"), alpha=2)

    return body


def numba_body():
    cuda = pytest.importorskip("numba.cuda")

    @cuda.jit
    def kernel(x, y):
        i = cuda.grid(1)
        if i < y.size:
            y[i] += 2 * x[i]

    def body(chunk, x, y):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Numba finds the first items too small.
            kernel.forall(y.shape[0], stream=cuda.external_stream(chunk.stream))(x, y)

    return body


@pytest.mark.parametrize("make_body", [cupy_body, torch_body, numba_body])
@pytest.mark.parametrize("shares", [None, [1, 1, 1]])
def test_a_body_on_gpus_gives_numpys_result(make_body, shares):
    x, y = yoke.Buffer(np.arange(N, dtype=np.float64)), yoke.Buffer.zeros(N, np.float64)
    graph = yoke.Graph()
    node = graph.for_chunks("axpy", N, [yoke.read(x), yoke.update(y)], with_numpy, cuda=make_body())
    if shares:
        node.pin(shares)
    gpus = [yoke.cuda_device(0, memory_bytes=2**28) for _ in range(2)]
    report = yoke.Executor([*gpus, yoke.host_device(1)]).run(graph, 50)
    assert report.devices[0].indices + report.devices[1].indices > 0
    np.testing.assert_array_equal(y.read(), 100 * np.arange(N))


def train(rank, ranks, backend, store):
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    torch.cuda.set_device(0)
    dist.init_process_group(backend, init_method=f"file://{store}", rank=rank, world_size=ranks)
    torch.manual_seed(0)
    inputs = torch.randn(SAMPLES, 32, dtype=torch.float64)
    labels = inputs[:, :10].argmax(1)
    net = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Tanh(), torch.nn.Linear(64, 10)).double()
    twin = copy.deepcopy(net)
    model = DistributedDataParallel(net.cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    balancer = yoke.torch.Balancer(model, optimizer, samples=SAMPLES, batch=224)

    own = []
    loader = DataLoader(TensorDataset(torch.arange(SAMPLES), inputs, labels), batch_sampler=balancer.batch_sampler)
    for indices, x, y in loader:
        optimizer.zero_grad()
        cross_entropy(model(x.cuda()), y.cuda()).backward()
        optimizer.step()
        own.append(indices.tolist())

    everyones = [None] * ranks
    dist.all_gather_object(everyones, own)
    batches = [list(chain(*parts)) for parts in zip(*everyones)]
    assert sorted(chain(*batches)) == list(range(SAMPLES))
    plain = torch.optim.SGD(twin.parameters(), lr=0.1)
    for batch in batches:
        plain.zero_grad()
        cross_entropy(twin(inputs[batch]), labels[batch]).backward()
        plain.step()
    assert all(torch.allclose(a.cpu(), b, atol=1e-6) for a, b in zip(net.parameters(), twin.parameters()))
    dist.destroy_process_group()


@pytest.mark.parametrize(("backend", "ranks"), [("nccl", 1), ("gloo", 2)])  # NCCL wants a card for each rank.
def test_training_on_a_gpu_gives_the_weights_of_one_process(backend, ranks, tmp_path):
    torch.multiprocessing.spawn(train, (ranks, backend, tmp_path / "store"), ranks)

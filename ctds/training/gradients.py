"""Forward and backward passes, in worker threads.

A small network's operations are too short to divide among cores, and when another program takes a core, each of them
waits for it. Workers that take a shard of the batch each meet only once a step.
"""

import copy
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from ctds.models.device import get_module_device
from ctds.training.precision import mixed_precision


def backpropagate(
    model: nn.Module, batches: Iterable[tuple[Tensor, Tensor]], loss: Callable[[Tensor, Tensor], Tensor], shards: int
) -> Generator[float]:
    """For each batch, set the model's gradients and batch-norm statistics, and yield the loss.

    The workers run copies that share its weights. The next batch is made meanwhile, and may run the model itself.
    """
    device = get_module_device(model)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    replicas = [copy.deepcopy(model, {id(weight): weight for weight in weights}).train() for _ in range(shards)]
    statistics = list(zip(model.buffers(), replicas[0].buffers(), strict=True))

    def work(replica: nn.Module, inputs: Tensor, targets: Tensor) -> tuple[float, Sequence[Tensor]]:
        layout = torch.channels_last if inputs.ndim == 4 else torch.contiguous_format
        with mixed_precision(replica):
            outputs = replica(inputs.to(device, memory_format=layout))
        value = loss(outputs.float(), targets.to(device)) / shards
        return value.item(), torch.autograd.grad(value, weights, materialize_grads=True)

    source = iter(batches)
    # A GPU takes the shards in turn: MPS is not safe in two threads at once.
    with _workers(shards) if device.type == "cpu" else nullcontext(map) as spread:
        batch = next(source, None)
        while batch is not None:
            results = spread(work, replicas, *(part.chunk(shards) for part in batch))
            batch = next(source, None)
            values, gradients = zip(*results, strict=True)
            for weight, *parts in zip(weights, *gradients, strict=True):
                # Fused optimisers assume that a gradient is laid out as its weight is.
                weight.grad = torch.empty_like(weight).copy_(sum(parts[1:], parts[0]))
            for own, newer in statistics:
                own.copy_(newer)
            yield sum(values)


@contextmanager
def _workers(count: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` over so many threads, which divide torch's cores among them."""
    cores = torch.get_num_threads()
    each = max(1, cores // count)
    torch.set_num_threads(each)
    try:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(each,)) as pool:
            yield pool.map
    finally:
        torch.set_num_threads(cores)

"""Replay a whole training step as one CUDA graph, where recurrent networks lose most time."""

import logging
import warnings
from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_CALLS = 3
log = logging.getLogger(__name__)


class Graphed:
    """`step(batch)`, run plainly for its first calls and from then on replayed from a graph.

    Every call does the step exactly once. A step that waits for the GPU, as one that reads a
    tensor's value does, cannot be captured: it is noticed during the warm-up and stays plain.
    `step` must take batches of one shape and read all else that varies from device tensors.
    """

    def __init__(self, step: Callable[[Tensor], Tensor]) -> None:
        self._step = step
        self._stream = torch.cuda.Stream()
        self._calls = 0
        self._capturable = True
        self._graph: torch.cuda.CUDAGraph | None = None

    @property
    def captured(self) -> bool:
        """Whether calls are now replays."""
        return self._graph is not None

    def __call__(self, batch: Tensor) -> Tensor:
        """The step's result, which the next call overwrites."""
        self._calls += 1
        if self._graph is None and self._capturable and self._calls > WARM_UP_CALLS:
            self._capture(batch)
        if self._graph is None:
            return self._run_plainly(batch)
        self._batch.copy_(batch)
        self._graph.replay()
        return self._result

    def _run_plainly(self, batch: Tensor) -> Tensor:
        """On the capture stream, so that libraries set up their workspaces for that stream."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._watch(batch) if self._calls == WARM_UP_CALLS else self._step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return result

    def _watch(self, batch: Tensor) -> Tensor:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                result = self._step(batch)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        for warning in caught:
            if "called a synchronizing CUDA operation" in str(warning.message):
                self._give_up(f"{warning.filename}:{warning.lineno} waits for the GPU")
                break
        return result

    def _capture(self, batch: Tensor) -> None:
        self._batch = batch.clone()
        graph = torch.cuda.CUDAGraph()
        # The outer context restores the stream, which a failed capture would leave changed.
        with torch.cuda.stream(torch.cuda.current_stream()):
            try:
                with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="relaxed"):
                    self._result = self._step(self._batch)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                self._give_up(str(error.__context__ or error))
            else:
                self._graph = graph

    def _give_up(self, reason: str) -> None:
        self._capturable = False
        log.warning("Training without a CUDA graph: %s", reason)

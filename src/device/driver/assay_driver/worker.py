"""A kernel's own process. It runs only between the referee's SIGCONT and its own SIGSTOP."""

import gc
import importlib
import io
import json
import math
import os
import pickle
import signal
import socket
from types import ModuleType
from typing import Any, NoReturn

import torch
from torch.utils._pytree import tree_map_only

from .arena import Placement, aligned
from .formats.base import Convention, Inputs
from .hardware import HARDWARE
from .mailbox import Mailbox
from .models import build_model, grad_mode, nudge_weights, weights_of
from .outputs import flatten
from .parameters import Varier
from .problem import Problem, ProblemFault
from .settings import KERNEL_MEMORY_SHARE, Settings
from .sources import explain, load_kernel
from .subject import subject_of

_REMEMBERED_REPLIES = 64


class Worker:
    """Each public method is an order from the referee."""

    def __init__(self, settings: Settings, rank: int, mailbox: Mailbox, arenas: socket.socket) -> None:
        self._settings = settings
        self._rank = rank
        self._hardware = HARDWARE[settings.kind](rank)
        self._mailbox = mailbox
        self._arenas = arenas
        self._module: ModuleType | None = None
        self._models: dict[str, Any] = {}
        self._generations: dict[str, int] = {}
        self._outputs: dict[str, torch.Tensor] = {}
        self._inputs_at = range(0)
        self._replies: dict[tuple[Any, ...], bytes] = {}

    def serve(self) -> NoReturn:
        try:
            self._stop()
            self._hardware.start()
            self._stop()
            with self._hardware.allocation_limit(KERNEL_MEMORY_SHARE, self._settings.memory_bytes):
                while True:
                    order = pickle.loads(self._mailbox.take())
                    getattr(self, order.pop("do"))(**order)
        except BaseException as error:
            self._mailbox.put(_encode({"error": explain(error)}))
        os._exit(1)

    def join(self, filename: str, ranks: int, seed: int, is_varied: bool) -> None:
        self._filename, self._seed, self._is_varied = filename, seed, is_varied
        torch.set_num_threads(self._settings.threads)
        if ranks > 1:
            os.environ.update(RANK=str(self._rank), LOCAL_RANK=str(self._rank), WORLD_SIZE=str(ranks))
            meeting = f"file://{os.path.abspath('tmp/ranks')}"
            torch.distributed.init_process_group(self._hardware.backend, meeting, rank=self._rank, world_size=ranks)
        self._stop()

    def attach(self, size: int) -> None:
        [descriptor] = socket.recv_fds(self._arenas, 1, 1)[1]
        self._memory = self._hardware.attach(descriptor, size)
        self._inputs_at = range(self._memory.data_ptr(), self._memory.data_ptr() + size)
        os.close(descriptor)
        self._stop()

    def idle(self, outbox: int, count: int) -> None:
        """Spans that call nothing, for the referee to learn what a span itself costs."""
        self._outbox = outbox
        result = self._memory[:1]
        self._stop()
        self._run([lambda: result] * count)

    def call(
        self, convention: Convention, calls: list[Inputs], outbox: int, seed: int, nudge: float, **which: Any
    ) -> None:
        """The tensors of `calls` have no values yet: the referee writes each call's just before its span."""
        self._outbox = outbox
        model = self._nudged(convention, nudge, seed) if nudge else self._model_for(convention=convention, **which)
        bound = [convention.bind(model, self._arguments(call), self._hardware.device) for call in calls]
        self._spoil_freed_memory()
        # Dropout and the like then agree with the reference.
        self._hardware.seed(seed)
        self._hardware.settle()
        with grad_mode(convention):
            dtypes = list({str(weight.dtype) for weight in weights_of(model)})
            self._stop(_encode({"dtypes": dtypes, "areVaried": self._has_varied_weights}))
            self._run(bound)

    def inspect(self, shape: str, convention: Convention, call: Inputs, what: str, options: dict[str, Any]) -> None:
        model = self._model_for(shape, convention, 0)
        subject = subject_of(self._kernel(), model, convention, self._arguments(call), self._hardware)
        look = getattr(importlib.import_module(".inspection", __package__), what)
        self._stop(_encode({"found": look(subject, **options)}))

    def draw(self, posed: dict[str, Any], **request: Any) -> None:
        hardware = [HARDWARE[self._settings.kind](rank) for rank in range(posed["ranks"])]
        file = io.BytesIO()
        try:
            torch.save(Problem(posed, hardware, self._settings.memory_bytes, math.inf).generate(**request), file)
        except ProblemFault as fault:
            return self._stop(_encode({"problemFault": str(fault)}))
        self._outputs = {"inputs": torch.frombuffer(file.getbuffer(), dtype=torch.uint8)}
        self._stop(self._in_place())

    def _run(self, calls: list[Any]) -> None:
        timed = self._hardware.timed
        for call in calls:
            # The referee's clock runs from here to the next stop. The outputs stay alive for it to read.
            self._outputs = {}
            result, device_ns = timed(call)
            self._outputs = flatten(result)
            del result
            self._stop(self._in_place() if device_ns is None else self._through_outbox(device_ns))

    def _in_place(self) -> bytes:
        """Says where the outputs lie in this process. It is timed, and seldom changes, so it is remembered."""
        places = tuple([self._locate(name, tensor) for name, tensor in self._outputs.items()])
        if places not in self._replies:
            if len(self._replies) > _REMEMBERED_REPLIES:
                self._replies.clear()
            self._replies[places] = _encode({"outputs": places})
        return self._replies[places]

    def _through_outbox(self, device_ns: int) -> bytes:
        """Copies a GPU's outputs to where the referee can read them: the outbox or, when that is full, the host."""
        places: list[tuple[Any, ...]] = []
        start = self._outbox
        for name, tensor in self._outputs.items():
            is_input = tensor.data_ptr() in self._inputs_at
            if tensor.device == self._memory.device and start + tensor.nbytes <= len(self._memory):
                copy = self._memory[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape).copy_(tensor)
                places.append((name, start, tensor.dtype, tensor.shape, copy.stride(), is_input, True))
                start = aligned(start + tensor.nbytes)
            else:
                self._outputs[name] = tensor.cpu()
                places.append((*self._locate(name, self._outputs[name])[:5], is_input, False))
        self._hardware.settle()
        return _encode({"outputs": places, "deviceNs": device_ns})

    def _locate(self, name: str, tensor: torch.Tensor) -> tuple[Any, ...]:
        address = tensor.data_ptr()
        return name, address, tensor.dtype, tensor.shape, tensor.stride(), address in self._inputs_at, False

    def _spoil_freed_memory(self) -> None:
        """The next outputs are likely to land there, and an element that is never written should not be right."""
        sizes = [tensor.nbytes for tensor in self._outputs.values() if tensor.data_ptr() not in self._inputs_at]
        self._outputs = {}
        _ = [torch.full((size,), 0xFF, dtype=torch.uint8, device=self._hardware.device) for size in sizes]

    def _arguments(self, call: Inputs) -> Inputs:
        return tree_map_only(Placement, lambda place: place.view(self._memory), call)

    def _kernel(self) -> ModuleType:
        self._module = self._module or load_kernel(self._filename)
        return self._module

    def _model_for(self, shape: str, convention: Convention, generation: int) -> Any:
        """A model may keep state from call to call, so it is built anew whenever the reference's is."""
        if self._generations.get(shape) != generation:
            self._models[shape], self._generations[shape] = self._build(convention), generation
            # A collection of all that the kernel has imported would otherwise land in some span.
            gc.freeze()
        return self._models[shape]

    def _nudged(self, convention: Convention, step: float, seed: int) -> Any:
        model = self._build(convention)
        nudge_weights(model, step, seed)
        return model

    def _build(self, convention: Convention) -> Any:
        varier = Varier(self._seed) if self._is_varied else None
        model = build_model(self._kernel(), convention, self._hardware, self._seed, varier)
        self._has_varied_weights = bool(varier and varier.varied)
        return model

    def _stop(self, reply: bytes = b"{}") -> None:
        self._mailbox.put(reply)
        signal.raise_signal(signal.SIGSTOP)


def _encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, default=str).encode()

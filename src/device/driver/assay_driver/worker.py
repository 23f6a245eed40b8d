"""A kernel's own process. It runs only between the referee's SIGCONT and its own SIGSTOP, and reports no times."""

import json
import os
import pickle
import signal
import sys
from typing import Any, NoReturn

import torch

from .arena import Arena
from .mailbox import Mailbox
from .outputs import flatten
from .sources import build_model, explain, load_module, require

_HELPER_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "helper")


class Worker:
    def __init__(self, path: str, arena: Arena, mailbox: Mailbox) -> None:
        self._path = path
        self._arena = arena
        self._mailbox = mailbox
        self._model_class: Any = None
        self._models: dict[str, Any] = {}
        self._outputs: list[dict[str, torch.Tensor]] = []

    def serve(self) -> NoReturn:
        sys.path.insert(0, _HELPER_FOLDER)
        os.chdir(os.path.dirname(self._path))
        self._answer(b"{}")
        try:
            while True:
                self._run(pickle.loads(self._mailbox.take()))
        except BaseException as error:
            self._answer(_encode({"error": explain(error)}))
        os._exit(1)

    def _run(self, order: dict[str, Any]) -> None:
        warm_up, batch = ([self._arena.arguments(call) for call in order[part]] for part in ("warm_up", "calls"))
        model = self._model_for(order) if batch else None
        with torch.inference_mode():
            for _ in range(order["passes"]):
                self._call(model, warm_up)
            self._outputs = []
            self._answer(b"{}")
            # The clock runs from here to the next answer.
            self._answer(self._call(model, batch))

    def _call(self, model: Any, batch: list[dict[str, Any]]) -> bytes:
        self._outputs = []
        # The outputs stay alive for the referee to read.
        self._outputs = [flatten(model(**arguments)) for arguments in batch]
        return _encode({"outputs": [[_locate(*leaf) for leaf in output.items()] for output in self._outputs]})

    def _model_for(self, order: dict[str, Any]) -> Any:
        if self._model_class is None:
            with open(self._path, "rb") as source:
                self._model_class = require(load_module("kernel", self._path, source.read()), "Model")
        if order["shape"] not in self._models:
            self._models[order["shape"]] = build_model(self._model_class, order["init"], order["seed"])
        return self._models[order["shape"]]

    def _answer(self, message: bytes) -> None:
        self._mailbox.put(message)
        signal.raise_signal(signal.SIGSTOP)


def _encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode()


def _locate(name: str, tensor: torch.Tensor) -> tuple[Any, ...]:
    return name, tensor.data_ptr(), str(tensor.dtype), tensor.shape, tensor.stride()

"""The problem formats, by the names that the planner gives them. It has already checked the structure of their JSON."""

from collections.abc import Callable

from .atrex import Atrex
from .base import Format
from .kernelbench import KernelBench
from .sol import Sol

FORMATS: dict[str, Callable[[dict[str, str], dict[str, str]], Format]] = {
    "atrex": Atrex,
    "sol": Sol,
    "kernelbench": KernelBench,
}

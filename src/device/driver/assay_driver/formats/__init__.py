from collections.abc import Callable

from .atrex import Atrex
from .base import Format

FORMATS: dict[str, Callable[[dict[str, str], dict[str, str]], Format]] = {"atrex": Atrex}

"""Gathers raw facts about a loaded kernel. What they mean is decided in src/kernel/inspection."""

from .machine_code import machine_code
from .operations import count_work, time_launches, time_operations

__all__ = ["count_work", "machine_code", "time_launches", "time_operations"]

"""Wildkey names species from photos."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wildkey.api import CoverEstimator, FungiIdentifier, PlotSurveyor, WildkeyError
    from wildkey.engine.process import configure_process

__version__ = "0.3.0"
__all__ = ["CoverEstimator", "FungiIdentifier", "PlotSurveyor", "WildkeyError", "configure_process"]


def __getattr__(name: str) -> object:
    """Import on first use, so that `wildkey --help` needs no torch."""
    if name not in __all__:
        raise AttributeError(name)
    process = import_module("wildkey.engine.process")
    if name == "configure_process":
        return process.configure_process
    with process.loading_torch():
        return getattr(import_module("wildkey.api"), name)

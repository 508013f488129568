"""HEIC's short description of colour, "nclx": three primaries and a tone curve, numbered as in ITU-T H.273."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL.ImageFilter import Color3DLUT

Values = NDArray[np.float64]
Chromaticities = tuple[tuple[float, float], ...]  # x and y of red, green, blue and white

_SRGB = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06), (0.3127, 0.3290))
_SRGB_PRIMARIES = 1
_LINEAR, _PQ, _HLG = 8, 16, 18  # the last two are the curves of high dynamic range (HDR)
_HDR_WHITE = 203  # cd/m2 of a white card in an HDR picture, by ITU-R BT.2408
_HLG_PEAK, _HLG_GAMMA = 1000, 1.2  # the reference display of ITU-R BT.2100
_KNEE = 0.75  # HDR light above this share of white is squeezed into the rest of the range
_TABLE_SIDE = 52  # a node at every fifth 8-bit level


def srgb_table(nclx: Mapping[str, float]) -> Color3DLUT | None:
    """A lookup table from the described colours to sRGB, or None where they are sRGB already."""
    points = tuple(
        (nclx[f"color_primary_{name}_x"], nclx[f"color_primary_{name}_y"]) for name in ("red", "green", "blue", "white")
    )
    if nclx["color_primaries"] == _SRGB_PRIMARIES or not points[-1][1]:  # unstated primaries are all 0
        points = _SRGB
    curve = int(nclx["transfer_characteristics"])
    return None if points == _SRGB and curve not in (_LINEAR, _PQ, _HLG) else _table(points, curve)


@lru_cache(maxsize=8)
def _table(points: Chromaticities, curve: int) -> Color3DLUT:
    levels = np.linspace(0, 1, _TABLE_SIDE)
    signal = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], axis=-1)  # [blue, green, red, 3]
    to_xyz = _to_xyz(points)
    light = _light(signal, curve, luminance=to_xyz[1]) @ np.linalg.solve(_to_xyz(_SRGB), to_xyz).T
    if curve in (_PQ, _HLG):
        light = np.minimum(light, _KNEE) + (1 - _KNEE) * np.tanh(np.maximum(light - _KNEE, 0) / (1 - _KNEE))
    light = light.clip(0, 1)
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Color3DLUT(_TABLE_SIDE, srgb.astype(np.float32))


def _to_xyz(points: Chromaticities) -> Values:
    """The matrix [3, 3] from linear RGB to CIE XYZ."""
    columns = np.array([(x, y, 1 - x - y) for x, y in points]).T
    primaries, white = columns[:, :3], columns[:, 3] / columns[1, 3]
    return primaries * np.linalg.solve(primaries, white)


def _light(signal: Values, curve: int, luminance: Values) -> Values:
    """Linear light [..., 3], with white at 1. The HDR formulas are those of ITU-R BT.2100."""
    if curve == _LINEAR:
        return signal
    if curve == _PQ:
        root = signal ** (1 / 78.84375)
        share = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        return share * 10_000 / _HDR_WHITE
    if curve == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return scene * (scene @ luminance)[..., None] ** (_HLG_GAMMA - 1) * _HLG_PEAK / _HDR_WHITE
    # The other curves are close to sRGB's.
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)

"""Generated pictures of what is in every plot and names no species: soil, stones, the frame and plain turf."""

import io
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

_BARE_PICTURES, _TURF_PICTURES, _SIDE = 32, 16, 256
_EARTH = np.array([(70, 55, 45), (120, 95, 70), (175, 155, 125), (130, 130, 132), (195, 185, 178)])
_FRAME = np.array([(205, 170, 135), (150, 115, 85), (235, 235, 235), (160, 165, 170), (225, 200, 60)])
_LEAF = np.array([(95, 135, 45), (60, 100, 45), (135, 170, 70), (85, 120, 75), (160, 185, 95)])
_STRAW = np.array((190, 175, 125))


@cache
def ground_pictures() -> list[bytes]:
    """PNG files of soil or rock, gravel, a bar on soil and a tape on gravel, in turn. Then those of turf."""
    return [_Ground(seed).png() for seed in range(_BARE_PICTURES + _TURF_PICTURES)]


class _Ground:
    def __init__(self, seed: int) -> None:
        self._seed, self._random = seed, np.random.default_rng(seed)
        self._picture = self._surface(_EARTH, self._random.uniform(0.1, 0.25))
        if seed >= _BARE_PICTURES:
            self._grow_turf()
            return
        stone_size = self._random.uniform(5, 45)
        for _ in range(6 if seed % 2 else 0):
            self._scatter_stones(stone_size)
        if seed % 4 >= 2:
            self._lay_bar(is_tape=seed % 4 == 3)

    def png(self) -> bytes:
        turned = self._picture.rotate(90 * int(self._random.integers(4)))
        turned.filter(ImageFilter.GaussianBlur(self._random.uniform(0, 0.8))).save(
            file := io.BytesIO(), "PNG", compress_level=1
        )
        return file.getvalue()

    def _noise(self, slope: float, grain: float = 1.0) -> NDArray[np.float64]:
        """Noise of unit variance that falls off with frequency. `grain` stretches it like wood."""
        frequency = np.hypot(np.fft.fftfreq(_SIDE)[:, None], np.fft.rfftfreq(_SIDE) * grain) + 2 / _SIDE
        noise = np.fft.irfft2(np.fft.rfft2(self._random.normal(size=(_SIDE, _SIDE))) / frequency**slope)
        return (noise - noise.mean()) / noise.std()

    def _surface(self, colours: NDArray[np.int_], roughness: float, grain: float = 1.0) -> Image.Image:
        random = self._random
        relief = np.gradient(self._noise(random.uniform(1.3, 2.2), grain), axis=0)
        shade = 1 + roughness * (self._noise(random.uniform(0.8, 1.4), grain) + relief / relief.std())
        lit = random.choice(colours) * random.uniform(0.8, 1.15) * shade[..., None]
        tint = 25 * roughness * self._noise(1.2)[..., None] * (1, 0, -1)
        return Image.fromarray((lit + tint).clip(0, 255).astype(np.uint8))

    def _lay(self, surface: Image.Image, mask: Image.Image) -> None:
        shadow = mask.filter(ImageFilter.GaussianBlur(3)).point(lambda level: level * 0.7)
        self._picture.paste(0, (3, 4), shadow)
        self._picture.paste(surface, mask=mask)

    def _scatter_stones(self, size: float) -> None:
        random, mask = self._random, Image.new("L", (_SIDE, _SIDE))
        for _ in range(1 + int(random.uniform(1000, 4000) / size**2)):
            angles = np.sort(random.uniform(0, 2 * np.pi, 9))
            outline = np.c_[np.cos(angles), np.sin(angles)]
            corners = random.uniform(0, _SIDE, 2) + size * random.uniform(0.3, 1.3, 2) * outline
            ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), fill=255)
        self._lay(self._surface(_EARTH[1:], 0.1), mask)

    def _lay_bar(self, *, is_tape: bool) -> None:
        random, mask = self._random, Image.new("L", (_SIDE, _SIDE))
        top, width = int(random.integers(0, _SIDE - 60)), int(random.uniform(4, 60 if is_tape else 140))
        bar = self._surface(_FRAME, random.uniform(0.01, 0.06), grain=20)
        mask.paste(255, (0, top, _SIDE, top + width))
        for x in range(0, _SIDE, 5) if is_tape else ():
            ImageDraw.Draw(bar).line((x, top, x, top + width // (4 if x % 50 else 2)), fill=0)
            if x % 50 == 0:
                ImageDraw.Draw(bar).text((x, top + width // 2), str(self._seed + x // 50), fill=0)
        self._lay(bar, mask)

    def _grow_turf(self) -> None:
        """Layers of blades, each shading those below. They are drawn at twice the size, to smooth their edges."""
        random, side = self._random, 2 * _SIDE
        picture, green = self._picture.resize((side, side)), random.choice(_LEAF)
        width, dry_share = random.uniform(2, 10), random.choice([0.03, 0.1, 0.1, 0.6])
        length, lean = width * random.uniform(20, 50), random.uniform(0, 2 * np.pi)
        for _ in range(6):
            picture = picture.point(lambda level: level * 0.75)
            count, pen = int(0.3 * side**2 / width / length), ImageDraw.Draw(picture)
            colours = np.where(random.random((count, 1)) < dry_share, _STRAW, green) + random.normal(0, 6, (count, 3))
            lit = (colours * random.uniform(0.75, 1.5, (count, 1))).clip(0, 255).astype(int)
            for outline, colour in zip(self._blades(count, length, width, lean).tolist(), lit.tolist(), strict=True):
                pen.polygon(outline, fill=tuple(colour))
        dapples = 1 + 0.2 * self._noise(1.1)[..., None]
        self._picture = Image.fromarray((np.array(picture.reduce(2)) * dapples).clip(0, 255).astype(np.uint8))

    def _blades(self, count: int, length: float, width: float, lean: float) -> NDArray[np.float64]:
        """Outlines [count, x and y in turn] of curved blades that taper. Points are complex numbers until the end."""
        random, along, each = self._random, np.linspace(-0.5, 0.5, 7), (count, 1)
        heading = np.exp(1j * (random.normal(lean, 1.2, each) + random.normal(0, 0.3, each) * along))
        middles = random.uniform(0, 2 * _SIDE, (count, 2)).view(complex)
        spines = middles + length * random.uniform(0.3, 1.5, each) * along * heading
        across = 0.5j * width * random.uniform(0.4, 1.3, each) * heading * np.sqrt(1 - 4 * along**2)
        return np.concatenate([spines + across, (spines - across)[:, ::-1]], axis=1).view(np.float64)

"""Drawn plots whose cover is known, and labelled points on them."""

import numpy as np
from PIL import Image

from kit import draw, save, write_csv

LABELS = ["litter", "Poa annua", "moss"]


def cover_plot(seed, size=(320, 240)):
    """A plot of rounded patches, and each pixel's position in `LABELS`. Litter is the most common."""
    heights = np.random.default_rng(seed).normal(size=(3, 6, 8)) + np.array([1.0, 0, -0.3])[:, None, None]
    smooth = [Image.fromarray(each.astype(np.float32)).resize(size, Image.Resampling.BICUBIC) for each in heights]
    mask = np.argmax(smooth, axis=0)
    layers = [np.array(draw(2 * kind, seed, size)) for kind in range(3)]
    return Image.fromarray(np.choose(mask[..., None], layers)), mask


def true_cover(mask):
    return {label: 100 * float((mask == number).mean()) for number, label in enumerate(LABELS)}


def random_points(mask, count, seed=0):
    """Each point's x, y and label."""
    random = np.random.default_rng(seed)
    places = zip(*(random.integers(side, size=count).tolist() for side in mask.shape[::-1]), strict=True)
    return [(x, y, LABELS[mask[y, x]]) for x, y in dict.fromkeys(places)]


def clicks(mask, label, count, seed=0):
    places = np.random.default_rng(seed).permutation(np.argwhere(mask == LABELS.index(label)))[:count]
    return [(x, y, label) for y, x in places.tolist()]


def rows_of(filename, points, **cells):
    return [{"filename": filename, "x": x, "y": y, "label": label} | cells for x, y, label in points]


def points_table(folder, seeds=range(4), count=80):
    """`points.csv` in `folder`, for the plots `plot-SEED.png` beside it."""
    rows = []
    for seed in seeds:
        image, mask = cover_plot(seed)
        rows += rows_of(save(image, folder / f"plot-{seed}.png").name, random_points(mask, count, seed))
    return write_csv(folder / "points.csv", rows)

"""A bundle's model card: what it knows, how well, and whose photos it learned from."""

import re
from collections import defaultdict
from collections.abc import Sequence

from wildkey.model.bundle import Bundle
from wildkey.model.references import PhotoNote

_MOST_CREDITED = 5000


def model_card(bundle: Bundle) -> str:
    manifest, references = bundle.manifest, bundle.references
    photos = f", learned from {len(references):,} photos" if len(references) else ""
    scope = f"**It knows only {len(bundle.taxa):,} species**{photos}. Anything else is missed or misnamed."
    if taught := bundle.taught:
        scope = (
            f"**It knows only {len(bundle.taxa):,} labels**, learned from {taught.point_count:,} points on "
            f"{taught.photo_count:,} photos. It counts anything else as one of them."
        )
    lines = [
        f"# {_plain(manifest.name)}",
        f"A Wildkey bundle for {bundle.recipe.task}, version {bundle.version}, recipe `{bundle.recipe.name}`.",
        scope,
    ]
    if manifest.demonstration:
        lines.append("It is a demonstration. For real work, train or import a model for your region.")
    if bundle.recipe.task == "fungi":
        lines.append("Its answers are no basis for eating anything.")
    lines += [
        "## Backbones",
        "\n".join(f"- {_plain(pin.id)} at {pin.size} px, {pin.licence}" for pin in manifest.backbones),
    ]
    if manifest.validation:
        figures = "\n".join(f"- {name}: {value:g}" for name, value in manifest.validation.items())
        lines += ["## Measured on held-out training data", figures]
    if "f1" in manifest.validation:
        lines.append("`plots` and `f1` are from when `fit-threshold` last ran. Run it again after a large change.")
    credits = [*map(_plain, manifest.credits), *_photographers(references.notes)]
    if credits:
        lines += ["## Credits", *credits]
    return "\n\n".join(lines) + "\n"


def _photographers(notes: Sequence[PhotoNote]) -> list[str]:
    by_licence: dict[str, set[str]] = defaultdict(set)
    for note in notes:
        if note.author:
            by_licence[note.license or "licence not stated"].add(note.author)
    if not by_licence:
        return []
    lines = ["The `photos-*.json` file gives each photo's author, licence and source."]
    if sum(map(len, by_licence.values())) <= _MOST_CREDITED:
        lines += [_plain(f"{licence}: {'; '.join(sorted(by_licence[licence]))}") for licence in sorted(by_licence)]
    return lines


def _plain(text: str) -> str:
    return re.sub(r"([\\<>\[\]*`#])", r"\\\1", " ".join(text.split()))

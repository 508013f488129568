"""A recipe: backbones, regions, heads and the decision rule, as a small TOML file."""

import tomllib
from collections.abc import Mapping, Sequence
from itertools import compress
from operator import not_
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from wildkey.base.errors import InputError, ModelError, describe_invalid
from wildkey.model.calibration import Calibrating
from wildkey.model.features import FeatureSet
from wildkey.model.heads.base import Head
from wildkey.model.heads.kinds import AnyHead
from wildkey.model.heads.names import Names
from wildkey.model.info import Task
from wildkey.model.parts import Part, Tiling, Views
from wildkey.model.points import CoverRecipe
from wildkey.model.prior import PriorSettings

_BUILT_IN = Path(__file__).with_name("recipes")
_SMALLEST_SIZE, _LARGEST_SIZE = 14, 2048
_NO_TEXT_SIDE = "The names head needs one SigLIP or BioCLIP model, which {} isn't."


class Recipe(Part):
    """`backbones` and `views` serve the heads that name none of their own."""

    name: str
    task: Task
    backbones: list[str] = Field(min_length=1)  # hub ids or folders, each with an optional @size
    views: Views = Views()
    heads: list[AnyHead] = Field(default_factory=list)  # none for cover, which has `cover` instead
    tiling: Tiling = Tiling()
    calibration: Calibrating = Calibrating()
    prior: PriorSettings = PriorSettings()
    cover: CoverRecipe | None = None

    @property
    def cover_recipe(self) -> CoverRecipe:
        if self.cover is None:
            raise ModelError(f"This is a model for {self.task}, but one for cover is needed.")
        return self.cover

    @property
    def every_backbone(self) -> list[str]:
        """The recipe's backbones, then those that only a head names. A bundle pins them in this order."""
        named = dict.fromkeys(backbone for head in self.heads for backbone in head.backbones or ())
        return self.backbones + [backbone for backbone in named if backbone not in self.backbones]

    @property
    def names_head(self) -> Names | None:
        """It comes last, after the heads that learn from photos."""
        return self.heads[-1] if self.heads and isinstance(self.heads[-1], Names) else None

    @property
    def feature_sets(self) -> list[FeatureSet]:
        return list(dict.fromkeys(map(self.features_of, self.heads)))

    def views_of(self, head: Head) -> Views:
        return head.views or self.views

    def features_of(self, head: Head) -> FeatureSet:
        positions = map(self.every_backbone.index, head.backbones) if head.backbones else range(len(self.backbones))
        return FeatureSet(tuple(positions), tuple(self.views_of(head).train), head.reads_raw_features)

    def feature_position(self, head: Head) -> int:
        return self.feature_sets.index(self.features_of(head))

    def with_text_side(self, readers: Sequence[str]) -> Self:
        """The recipe once it is known which of its backbones have a text side: `readers`.

        The heads that wait for such a backbone take the first, and leave the rest to the others. With none, they go.
        """
        names = self.names_head
        if names and names.backbones and (len(names.backbones) > 1 or names.backbones[0] not in readers):
            raise InputError(_NO_TEXT_SIDE.format(" and ".join(names.backbones)))
        waits = [head.backbones == [] or (head is names and not head.backbones) for head in self.heads]
        if not any(waits):
            return self
        if (reader := next((each for each in self.backbones if each in readers), None)) is None:
            if all(waits):
                raise InputError(_NO_TEXT_SIDE.format(self.backbones[0]))
            return self.model_copy(update={"heads": list(compress(self.heads, map(not_, waits)))})
        heads = [
            head.model_copy(update={"backbones": [reader]}) if is_waiting else head
            for head, is_waiting in zip(self.heads, waits, strict=True)
        ]
        rest = [each for each in self.backbones if each != reader]
        if rest:
            return self.model_copy(update={"backbones": rest, "heads": heads})
        return self.model_copy(update={"heads": list(compress(heads, waits))})

    def with_backbones_called(self, new_names: Mapping[str, str]) -> Self:
        def renamed(backbones: list[str] | None) -> dict[str, list[str] | None]:
            return {"backbones": backbones and [new_names[name] for name in backbones]}

        heads = [head.model_copy(update=renamed(head.backbones)) for head in self.heads]
        return self.model_copy(update={**renamed(self.backbones), "heads": heads})

    @model_validator(mode="after")
    def _heads_suit(self) -> Self:
        kinds = [head.kind for head in self.heads]
        if self.task == "cover" and (kinds or self.cover is None or len(self.backbones) > 1):
            raise ValueError("cover takes one backbone, a [cover] table and no heads")
        if self.task != "cover" and (not kinds or self.cover):
            raise ValueError(f"heads: a recipe for {self.task} takes at least one, and no [cover] table")
        if "checkpoint" in kinds and len(self.heads) + len(self.every_backbone) > 2:
            raise ValueError("a checkpoint head takes one backbone and no other head")
        if kinds.count("neighbours") > 1 and len(self.feature_sets) > 1:
            raise ValueError("neighbours heads share one index, so they must read the same backbones and views")
        if "names" in kinds[:-1]:
            raise ValueError("there may be one names head, and it comes last")
        if self.task == "fungi" and "exemplars" in kinds:
            raise ValueError("the exemplars head is for plants")
        return self


def load_recipe(task: Task, name: str | Path, backbones: list[str] | None = None) -> Recipe:
    """A built-in recipe or a TOML file. `backbones` replaces the recipe's own."""
    own = _read(task, str(name))
    fields = {"task": task, **_with_inherited(task, own, str(name)), "name": Path(name).stem}
    replaces_backbones = backbones or ("backbones" in own and "heads" not in own)
    if fields["task"] != task:
        raise InputError(f"Recipe {name} is for {fields['task']}, not {task}.")
    try:
        recipe = Recipe.model_validate(fields | ({"backbones": backbones} if backbones else {}))
    except ValidationError as error:
        raise InputError(f"Recipe {name}: {describe_invalid(error)}") from None
    return _without_own_backbones(recipe) if replaces_backbones else recipe


def split_backbone(text: str) -> tuple[str, int | None]:
    """The source and size in `ID@SIZE`."""
    source, _, size = text.rpartition("@")
    if not source or "/" in size:
        return text, None
    if not size.isdecimal() or not _SMALLEST_SIZE <= int(size) <= _LARGEST_SIZE:
        raise InputError(f"Backbone {text}: after @ comes a size of {_SMALLEST_SIZE} to {_LARGEST_SIZE} pixels.")
    return source, int(size)


def _without_own_backbones(recipe: Recipe) -> Recipe:
    """Every head then reads the recipe's. Those that shared the names head's wait for one with a text side."""
    text = recipe.names_head.backbones if recipe.names_head else None
    heads = [
        head.model_copy(update={"backbones": [] if text is not None and head.backbones == text else None})
        for head in recipe.heads
    ]
    return recipe.model_copy(update={"heads": heads})


def _built_in(task: Task) -> dict[str, Path]:
    return {path.stem.removeprefix(f"{task}-"): path for path in sorted(_BUILT_IN.glob(f"{task}-*.toml"))}


def _read(task: Task, name: str) -> dict[str, Any]:
    path = _built_in(task).get(name, Path(name))
    if not path.is_file():
        raise InputError(f"Recipe {name} is neither a file nor one of {', '.join(_built_in(task))}.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"Recipe {name}: save it as UTF-8 text.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"Recipe {name}: {error}") from None


def _with_inherited(task: Task, fields: dict[str, Any], name: str) -> dict[str, Any]:
    """A table such as `views` is merged with the inherited one. Any other value replaces it."""
    if (parent := fields.get("extends")) is None:
        return fields
    if str(parent) not in _built_in(task):
        raise InputError(f"Recipe {name}: `extends` must be one of {', '.join(_built_in(task))}.")
    merged = _with_inherited(task, _read(task, parent), parent)
    for key, value in fields.items():
        is_table = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if is_table else value
    del merged["extends"]
    return merged

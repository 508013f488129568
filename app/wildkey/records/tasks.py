"""Which model does which job."""

from wildkey.cover.model import CoverModel
from wildkey.fungi.model import FungiModel
from wildkey.model.info import Task
from wildkey.plots.model import PlotModel

MODEL_OF: dict[Task, type[FungiModel | PlotModel | CoverModel]] = {
    "fungi": FungiModel,
    "plants": PlotModel,
    "cover": CoverModel,
}

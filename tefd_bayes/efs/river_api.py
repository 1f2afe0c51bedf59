"""What River asks of a classifier, beyond ``learn_one`` and ``predict_one``.

River is no dependency, and scikit-learn refuses its base class, so the class is only registered.
"""

import copy
import pickle
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self


class RiverMixin:
    """Lets a scikit-learn estimator stand in River's pipelines, ensembles and evaluations."""

    _supervised = _multiclass = True
    get_params: Any

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a classifier with the same settings or some new ones, by default unfitted."""
        twin: Any = copy.deepcopy(self) if include_attributes else type(self)(**self.get_params())
        return twin.set_params(**new_params or {})

    def _get_params(self) -> dict[str, Any]:
        return self.get_params()

    @property
    def _raw_memory_usage(self) -> int:
        return len(pickle.dumps(self))


if find_spec("river"):
    import_module("river.base").Classifier.register(RiverMixin)

"""PyMC, imported without moving the caller's generator: its dependency rich draws from `random`."""

import random

_state = random.getstate()
import pymc as pm  # noqa: E402
import pytensor.tensor as pt  # noqa: E402
from pymc.logprob.utils import local_remove_check_parameter  # noqa: E402
from pymc.model.transform.conditioning import remove_value_transforms  # noqa: E402
from pymc.step_methods.compound import BlockedStep  # noqa: E402

random.setstate(_state)

__all__ = ["BlockedStep", "local_remove_check_parameter", "pm", "pt", "remove_value_transforms"]

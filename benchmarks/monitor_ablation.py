"""What each of the monitor's constants earns: the scores with each one switched off in turn.

    TEFD_DATA=folder python benchmarks/monitor_ablation.py [CONSTANT ...]

Each row fits about 90 monitors. Shares are in percent, of normal and of faulty rows.
"""

import os
import sys
from pathlib import Path
from unittest import mock

import _field
import _situations
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import tefd_bayes as tb
from tefd_bayes.evaluation import as_markdown
from tefd_bayes.monitor import constants

NEVER = 1e9
OFF = {
    "TERM_GAIN": 0.0,
    "DRIFTING": NEVER,
    "LEAST_DEVIATION": 1e-6,
    "LEAST_INNOVATION": 1e-6,
    "EXTRAPOLATION": 0.0,
    "GAIN_EXTRAPOLATION": 0.0,
    "SUSPECT": NEVER,
    "ECHO": 0.0,
    "FAR_OUT": NEVER,
    "ENERGY_LIMIT": NEVER,
    "DEVIATION_LIMIT": NEVER,
    "LEVEL_LIMIT": NEVER,
    "JUMP_LIMIT": NEVER,
    "LEAST_OFFSET": 0.0,
    "TIGHTNESS": 0.0,
    "PEAK_MARGIN": 0.0,
    "WANDER_RISK": 0.49,
    "BURSTINESS": 0.0,
    "RELEASE": 1.0,
    "STEP": NEVER,
    "SETTLED_ROWS": int(NEVER),
    "RECOVERY": 0.0,
    "RELAPSE": 0.0,
}


def scores(name):
    data = Path(os.environ.get("TEFD_DATA", "data"))
    with mock.patch.dict(vars(constants), {name: OFF[name]} if name in OFF else {}):
        field = _field.scores(data).loc["mean"]
        everyday = pd.DataFrame(map(_situations.score, _situations.situations(0).values())).mean()
        tep = tb.datasets.load_tep(data / "tep-braatz")
        monitor = tb.FaultMonitor().fit(tep.train.only("normal").tables)
        found = [monitor.diagnose(run.table) for run in tep.test if run.fault != "normal"]
    return {
        "real: flagged": "{:.1%} / {:.1%}".format(*field[["normal flagged", "faulty flagged"]]),
        "own event": f"{field['own event']:.2f}",
        "false events": f"{field['false events']:.1f}",
        "sensors": f"{field['sensors']:.2f}",
        "situations: flagged": "{:.1%} / {:.1%}".format(*everyday.iloc[:2]),
        "right sensor": f"{everyday['right sensor']:.2f}",
        "Tennessee Eastman": f"{np.mean([one.faults[160:] != 'normal' for one in found]):.1%}",
    }


if __name__ == "__main__":
    names = ["none", *(sys.argv[1:] or OFF)]
    rows = Parallel(-1)(delayed(scores)(name) for name in names)
    print(as_markdown(pd.DataFrame(rows, pd.Index(names, name="switched off"))))

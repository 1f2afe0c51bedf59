"""Learn faults from a stream, notice a new one, add it, and read the rules."""

import numpy as np
import pandas as pd

import tefd_bayes as tb

rng = np.random.default_rng(0)


def run(pressure=2700.0, flow=40.0, level_noise=1.0):
    values = rng.normal([pressure, flow, 75], [8, 0.5, level_noise], (400, 3))
    return pd.DataFrame(values, columns=["reactor pressure", "feed flow", "reactor level"])


model = tb.EvolvingFuzzyClassifier(max_novelty=2.5)
for name, table in {"normal": run(), "sticking valve": run(level_noise=6)}.items():
    for row in table.to_dict("records"):
        model.learn_one(row, name)

print("Before:", pd.Series(model.predict(run(2650, 42))).value_counts().to_dict())
model.partial_fit(run(2650, 42), ["leak"] * 400)
print("After: ", pd.Series(model.predict(run(2650, 42))).value_counts().to_dict())
print(model.rules())

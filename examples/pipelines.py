"""Both papers' chains on made-up runs of a pump: name whole runs, then single rows."""

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score

import tefd_bayes as tb

rng = np.random.default_rng(0)


def make_run(fault):
    run = pd.DataFrame(rng.normal([40, 6], [1, 0.2], (200, 2)), columns=["flow", "pressure"])
    if fault == "leak":
        run.loc[80:, "flow"] -= 3
    else:
        run.loc[80:, "pressure"] += 0.5 * np.sin(np.arange(120))
    return run


faults = ["leak", "cavitation"] * 12
runs = [make_run(fault) for fault in faults]

tree = tb.pipelines.changepoint_tree(random_state=0)
print(f"Whole runs: {cross_val_score(tree, runs, faults, cv=3).mean():.0%} right")
print(tree.fit(runs, faults).rules())
tree.features_.posterior(runs[0], "flow").plot().savefig("posterior.png")

labels = [["normal"] * 80 + [fault] * 120 for fault in faults]
fuzzy = tb.pipelines.wavelet_fuzzy()
print(f"\nRows: {cross_val_score(fuzzy, runs, labels, cv=3).mean():.0%} right")
print(fuzzy.fit(runs, labels).rules("d2 energy"))
fuzzy.save("pump.tefd")

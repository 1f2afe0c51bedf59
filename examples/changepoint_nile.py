"""Did the Nile's flow change? Fit several models, compare them, and check the best.

The data are the yearly volumes at Aswan, 1871 to 1970, in 10^8 cubic metres. They are in the public
domain, and were first analysed for a change by Cobb (1978), Biometrika 65, 243-251.
"""

import arviz as az
import numpy as np
import pandas as pd

import tefd_bayes as tb

VOLUMES = """
1120 1160 963 1210 1160 1160 813 1230 1370 1140 995 935 1110 994 1020 960 1180 799 958 1140 1100
1210 1150 1250 1260 1220 1030 1100 774 840 874 694 940 833 701 916 692 1020 1050 969 831 726 456
824 702 1120 1100 832 764 821 768 845 864 862 698 845 744 796 1040 759 781 865 845 944 984 897
822 1010 771 676 649 846 812 742 801 1040 860 874 848 890 744 749 838 1050 918 986 797 923 975
815 1020 906 901 1170 912 746 919 718 714 740
"""
flow = pd.Series(np.array(VOLUMES.split(), dtype=float), pd.RangeIndex(1871, 1971, name="year"))

post = tb.fit_changepoint(flow, random_state=0)
print(f"{post.onset_time}: {post}")
print("The flow moved by {:.0f} (90% from {:.0f} to {:.0f})".format(*post.effects()["effect"]))
print("The fuzzy model's onset:", tb.fit_changepoint(flow, model="fuzzy").onset_time)
print("P(0, 1, 2 changes):", tb.segment(flow).n_changes_pmf[:3].round(2))
post.plot().savefig("nile.png")

print("\nHow much does the prior matter?")
for priors in ({"change": 0.01}, {"change": 0.5}, {"effect": 100}, {"onset": (1895, 1905)}):
    print(f"  {priors!s:26}p_change {tb.fit_changepoint(flow, priors=priors).p_change:.3f}")

print("\nWhich model predicts best?")
models = {
    "a change, normal": {"family": "normal"},
    "a change, Student t": {"family": "student"},
    "a change, lognormal": {"family": "lognormal"},
    "no change, normal": {"family": "normal", "priors": {"change": 0}},
}
traces = {
    name: tb.fit_changepoint(flow, random_state=0, **settings).to_arviz()
    for name, settings in models.items()
}
ranking = az.compare(traces)
print(ranking[["rank", "elpd_diff", "dse"]].round(1))

print(f"\nCould '{ranking.index[0]}' have given the data? Shares near 0 or 1 say not.")
simulated = traces[ranking.index[0]]["posterior_predictive"]["y"].to_numpy()
checks = {
    "lowest year": lambda y: y.min(axis=-1),
    "highest year": lambda y: y.max(axis=-1),
    "mean yearly move": lambda y: np.abs(np.diff(y)).mean(axis=-1),
}
for name, statistic in checks.items():
    share = np.mean(statistic(simulated) < statistic(flow.to_numpy()))
    print(f"  {name:18}is lower in {share:.0%} of simulated histories")

"""Evolve a small tree on your own table: ``python trees.py table.csv class_column``.

With no arguments, it uses scikit-learn's wine table.
"""

import sys

import pandas as pd
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import tefd_bayes as tb

if len(sys.argv) == 3:
    table, target = pd.read_csv(sys.argv[1]), sys.argv[2]
else:
    table, target = load_wine(as_frame=True).frame, "target"
table = table.dropna(subset=target)
X, y = table.drop(columns=target), table[target]

# If the rows are a time series, hold out whole runs instead: neighbours give each other away.
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = tb.GPTreeClassifier(max_leaves=16, verbose=True, random_state=0).fit(X_train, y_train)

print(model.rules())
print("\nleaves  training  held out")
for n_leaves, accuracy in model.front_.items():
    held_out = model.with_leaves(n_leaves).score(X_test, y_test)
    print(f"{n_leaves:6}  {accuracy:8.1%}  {held_out:8.1%}")
print("\nThe first held-out row:", model.explain(X_test.iloc[0]), sep="\n")

model.plot_tree().figure.savefig("tree.png", dpi=150)
model.save("tree.tefd")

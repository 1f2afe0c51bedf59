"""A rule base that grows as needed, and can be stored."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.lib.recfunctions import require_fields

import tefd_bayes.efs.layout as layout
from tefd_bayes._shared.archive import MAX_UNPACKED_BYTES, State
from tefd_bayes._shared.errors import InputError
from tefd_bayes.efs.inference import score_rows
from tefd_bayes.efs.layout import Arrays

MAX_RULES = 1000
MAX_FEATURES = 1000

_SHARED = ("settings", "totals", "history", "typical", "latest")
_PER_GROUP = ("groups", "members", "profiles")
_PER_SLOT = ("rules", "counts", "means", "covariances", "metrics", "consequents")


class RuleBase:
    """The rules of all classes, which are numbered from 0 in order of first appearance."""

    def __init__(self, n_features: int, linear: bool, settings: Mapping[str, float]) -> None:
        if not 1 <= n_features <= MAX_FEATURES:
            raise InputError(
                f"Rules take 1 to {MAX_FEATURES:,} features, not {n_features:,}: each keeps a full "
                "covariance. LarsSelector can choose some."
            )
        d, p = n_features, n_features + 1 if linear else 1
        self.arrays = Arrays(
            settings=np.zeros(1, layout.SETTINGS),
            totals=np.zeros(1, layout.TOTALS),
            history=np.zeros(layout.HISTORY_LENGTH, layout.EVENT),
            typical=np.zeros(d),
            latest=np.full(d, np.nan),
            work=np.zeros((3, d + 1)),
            gaps=np.zeros((d + 2, d)),
            firing=np.zeros((3, int(settings["max_rules"]))),
            groups=np.zeros(1, layout.GROUP),
            members=np.zeros((1, int(settings["max_rules"])), np.int64),
            profiles=np.zeros((1, layout.PROFILE_LENGTH, d)),
            rules=np.zeros(1, layout.RULE),
            counts=np.zeros((1, 3)),
            means=np.zeros((1, 3, d)),
            covariances=np.zeros((1, 3, d, d)),
            metrics=np.zeros((1, d, d)),
            consequents=np.zeros((1, p + 2, p)),
        )
        for name, value in settings.items():
            self.arrays.settings[name] = value
        self.arrays.totals["groups"] = 1

    @property
    def n_classes(self) -> int:
        """The number of groups, less the background."""
        return int(self.arrays.totals["groups"][0]) - 1

    @property
    def one_vs_rest(self) -> bool:
        """Whether a class's rules also learn the other classes' rows."""
        return bool(self.arrays.settings["one_vs_rest"][0])

    def slots(self, number: int) -> np.ndarray:
        """Return the slots of a class's rules, oldest first."""
        return self.arrays.members[number + 1, : self.arrays.groups["size"][number + 1]]

    def blank(self, n_features: int | None = None) -> "RuleBase":
        """Return a rule base with the same settings and no rules."""
        settings, linear = self.arrays.settings, self.arrays.consequents.shape[-1] > 1
        named = dict(zip(settings.dtype.names or (), settings.item(), strict=True))
        return RuleBase(n_features or len(self.arrays.typical), linear, named)

    def widened(self, n_features: int) -> "RuleBase":
        """Return a copy with further features, which have been missing until now."""
        wider, d = self.blank(n_features), len(self.arrays.typical)
        wider._extend(_PER_GROUP, len(self.arrays.groups) - 1)
        wider._extend(_PER_SLOT, len(self.arrays.rules) - 1)
        for old, new in zip(self.arrays, wider.arrays, strict=True):
            new[tuple(map(slice, old.shape))] = old
        if (p := self.arrays.consequents.shape[-1]) > 1:  # coefficients and origins stay last
            wider.arrays.consequents[:, p:] = 0
            wider.arrays.consequents[:, -2:, : d + 1] = self.arrays.consequents[:, -2:]
        return wider

    def make_room(self, group: int, n_rules: int = 0) -> None:
        """Enlarge the arrays, if they cannot take a row of this group or so many further rules."""
        arrays = self.arrays
        if group >= len(arrays.groups):
            self._extend(_PER_GROUP, len(arrays.groups))
        spare = len(arrays.rules) - arrays.totals["rules"][0]
        if spare <= n_rules + arrays.totals["groups"][0] + arrays.groups["size"][0] + 1:
            self._extend(_PER_SLOT, 4 + n_rules + len(arrays.rules) // 2)

    def score(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        """Fill ``out[:, row, columns[number]]`` with a score, a novelty and the best rule."""
        # Working space of its own, so that threads can score at the same time.
        firing, gaps = np.empty_like(self.arrays.firing), np.empty_like(self.arrays.gaps)
        score_rows(self.arrays, rows, columns, firing, np.empty(rows.shape[1]), gaps, out)

    def to_state(self) -> State:
        """Return copies of the arrays, without free slots or working space."""
        arrays, n_groups = self.arrays, self.n_classes + 1
        slots = arrays.members[_in_use(arrays)]
        state = {name: getattr(arrays, name)[slots] for name in _PER_SLOT}
        state |= {name: getattr(arrays, name)[:n_groups].copy() for name in ("groups", "profiles")}
        return state | {name: getattr(arrays, name).copy() for name in _SHARED}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a rule base, checking all that the kernels use as an index."""
        if "latest" not in state:
            state = _from_format_1(state)
        settings, sizes, n_rules = (
            state["settings"][0],
            state["groups"]["size"],
            len(state["rules"]),
        )
        totals, d = state["totals"][0], len(state["typical"])
        if not (
            1 <= settings["max_rules"] <= MAX_RULES
            and 1 <= d <= MAX_FEATURES
            and totals["groups"] == len(sizes)
            and totals["rules"] == sizes.sum() == n_rules
            and min(totals["events"], totals["next_id"], sizes[0]) >= 0
            and sizes[1:].min(initial=1) >= 1
            and sizes.max() <= settings["max_rules"]
            and (state["rules"]["id"] > 0).all()
            and all(np.isfinite(state[name]).all() for name in (*_PER_SLOT[1:], "typical"))
        ):
            raise InputError("The rule base's numbers do not add up.")
        base = cls(d, state["consequents"].shape[-1] > 1, {"max_rules": settings["max_rules"]})
        base._extend(_PER_GROUP, len(sizes) - 1)
        base._extend(_PER_SLOT, n_rules)
        for name in (*_PER_SLOT, *_SHARED, "groups", "profiles"):
            target = getattr(base.arrays, name)[1 if name in _PER_SLOT else 0 :]
            if state[name].shape != target.shape or state[name].dtype != target.dtype:
                raise InputError(f"The rule base's {name} have the wrong shape or type.")
            target[...] = state[name]
        base.arrays.members[_in_use(base.arrays)] = np.arange(n_rules) + 1
        return base

    def __reduce__(self) -> tuple[object, ...]:
        return type(self).from_state, (self.to_state(),)  # joblib may load arrays read-only

    def _extend(self, names: tuple[str, ...], count: int) -> None:
        old = {name: getattr(self.arrays, name) for name in names}
        n_bytes = sum((len(array) + count) * array[0].nbytes for array in old.values())
        if n_bytes > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The rule base would pass {MAX_UNPACKED_BYTES:,} bytes. Use fewer features or "
                "classes, or a lower max_rules."
            )
        self.arrays = self.arrays._replace(
            **{
                name: np.concatenate([array, np.zeros((count, *array.shape[1:]), array.dtype)])
                for name, array in old.items()
            }
        )


def _in_use(arrays: Arrays) -> np.ndarray:
    return np.arange(arrays.members.shape[1]) < arrays.groups["size"][:, None]


def _from_format_1(state: State) -> State:
    """Add what format 1 lacks: it knew no drift, weights or gaps."""
    state = state | {"latest": state["means"][0, layout.WHOLE]}
    records = {"settings": layout.SETTINGS, "totals": layout.TOTALS, "groups": layout.GROUP}
    for name, dtype in records.items():
        state[name] = require_fields(state[name], dtype)
    state["settings"]["gaussian"], state["groups"]["row_weight"] = state["settings"]["paper"], 1
    return state

"""A rule base with its challenger, and what passes between them."""

from typing import Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.errors import InputError
from tefd_bayes.efs.drift import FINISHED, NEEDS_ROOM, TAKEOVER, learn_rows
from tefd_bayes.efs.layout import BORN, OUTDATED, SCRATCH, Arrays, entry_kernel
from tefd_bayes.efs.moments import factor_rule, refresh
from tefd_bayes.efs.rulebase import RuleBase
from tefd_bayes.efs.slots import add_rule, copy_rule, remove_rule

_BLAMED_SHARE = 0.2  # of the most blamed class's lost disputes; a class below it keeps its rules
_FEWEST_ROWS = 5  # that a challenger's class needs, to replace anything


class Learner:
    """The rules that answer, and young ones that may replace them after drift."""

    def __init__(self, base: RuleBase, challenger: RuleBase | None = None) -> None:
        self.base, self.challenger = base, challenger or base.blank()

    def learn(self, rows: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> None:
        """Learn writable, C-ordered float rows, given each one's class number plus 1."""
        while True:
            done, why = learn_rows(self.base.arrays, self.challenger.arrays, rows, groups, weights)
            if why == FINISHED:
                return
            rows, groups, weights = rows[done:], groups[done:], weights[done:]
            if why == NEEDS_ROOM:
                self.base.make_room(groups[0])
                self.challenger.make_room(self.challenger.n_classes + 1)
                continue
            if why == TAKEOVER:
                self._take_over()
            self._restart()

    def widen(self, n_features: int) -> None:
        """Add features, which have been missing until now."""
        self.base, self.challenger = (b.widened(n_features) for b in (self.base, self.challenger))

    def _take_over(self) -> None:
        """Give the challenger's rules to the classes whose old ones lost the disputes."""
        young = self.challenger.arrays
        self.base.make_room(0, young.totals["rules"][0])
        groups = self.base.arrays.groups
        is_blamed = groups["blame"] >= _BLAMED_SHARE * groups["blame"].max()
        is_ready = young.groups["positives"][groups["twin"]] >= _FEWEST_ROWS
        outdated = np.flatnonzero(is_blamed & is_ready)
        twins = groups["twin"][outdated]
        frequencies = young.groups["frequency"][twins]
        frequencies *= groups["frequency"][outdated].sum() / (frequencies.sum() or 1.0)
        groups["frequency"][outdated] = frequencies
        self.base.arrays.profiles[outdated] = young.profiles[twins]
        for group, twin in zip(outdated.tolist(), twins.tolist(), strict=True):
            _adopt(self.base.arrays, group, young, twin)

    def _restart(self) -> None:
        self.challenger = self.base.blank()
        self.base.arrays.groups[["twin", "blame"]] = 0
        self.base.arrays.totals[["watched", "error_sum", "lead"]] = 0

    def to_state(self) -> State:
        """Return copies of both rule bases."""
        return {"rule_base": self.base.to_state(), "challenger": self.challenger.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild both, checking all that the kernels use as an index."""
        base = RuleBase.from_state(state["rule_base"])
        self = cls(
            base, RuleBase.from_state(state["challenger"]) if "challenger" in state else None
        )
        young, twins = self.challenger.arrays, base.arrays.groups["twin"]
        if (
            sorted(twins[twins != 0]) != list(range(1, self.challenger.n_classes + 1))
            or young.settings != base.arrays.settings
            or young.consequents.shape[1:] != base.arrays.consequents.shape[1:]
            or young.typical.shape != base.arrays.typical.shape
        ):
            raise InputError("The challenger does not fit the rule base.")
        return self


@entry_kernel
def _adopt(base: Arrays, group: int, young: Arrays, twin: int) -> None:
    """Replace a group's rules by copies of another rule base's."""
    state, model = base.groups[group], young.groups[twin]
    for position in range(state.size - 1, -1, -1):
        slot = base.members[group, position]
        # In one-vs-rest, an idle rule guards the rows of a class that the challenger has not met.
        is_idle = base.rules[slot].last_used < state.clock - model.clock
        is_spared = is_idle and state.size + model.size <= base.settings[0].max_rules
        if not (is_spared and base.settings[0].one_vs_rest):
            remove_rule(base, group, slot, SCRATCH, OUTDATED)
    state.independence, state.weight = model.independence, model.weight
    state.row_weight, state.described = model.row_weight, model.described
    for source in young.members[twin, : model.size]:
        slot = add_rule(base, group, SCRATCH, BORN)
        copy_rule(base, slot, young, source)
        base.rules[slot].last_used += state.clock - model.clock
    if not base.settings[0].paper:
        refresh(base, group, base.members[group, 0])
        for slot in base.members[group, : state.size]:
            factor_rule(base, group, slot)

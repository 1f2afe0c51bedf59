"""Several populations side by side: exchange, stopping, and the record of the best trees."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

from deap import tools
from joblib import Parallel, delayed

from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.gptree.genome import TIE
from tefd_bayes.gptree.individual import Individual, Problem
from tefd_bayes.gptree.island import Island

_LONGEST_EPOCH = 5  # generations between looks at progress and at the stopping rule


@dataclass(frozen=True)
class Schedule:
    """When populations exchange trees and when they stop; see `GPTreeClassifier`."""

    n_generations: int
    exchange_rate: float
    exchange: str
    n_iter_no_change: int | None
    deadline: float  # on the clock of time.monotonic
    callback: Callable[[int], bool] | None = None  # given each generation's number; True stops


@contextmanager
def _on_first_interrupt(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` in place of the first KeyboardInterrupt.

    Raised on the way out of compiled code, that exception would become a SystemError.
    """
    usual = signal.default_int_handler
    is_ours = threading.current_thread() is threading.main_thread()
    if not is_ours or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        action()

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


class Archipelago:
    """The populations of one fit."""

    def __init__(self, problem: Problem, islands: list[Island], random: Random) -> None:
        self.problem, self.islands, self.random = problem, islands, random
        self._interrupted = False

    def evolve(self, schedule: Schedule, n_jobs: int | None, verbose: bool) -> str:
        """Run the evolution, and return why it stopped."""
        generation, epoch_end, exchange = 0, 0, False
        bar = progress_bar(show=verbose, label="Evolving trees", total=schedule.n_generations)
        try:
            with (
                bar,
                _on_first_interrupt(self._halt),
                Parallel(n_jobs, prefer="threads") as parallel,
            ):
                while True:
                    seconds = schedule.deadline - time.monotonic()
                    self.islands = parallel(
                        delayed(island.advance)(self.problem, generation, seconds)
                        for island in self.islands
                    )
                    bar.set_postfix(accuracy=f"{self.fittest().accuracy:.3f}", refresh=False)
                    bar.update(generation - bar.n)
                    if reason := self._reason_to_stop(schedule, generation, epoch_end):
                        return reason
                    if generation == epoch_end:
                        if exchange:
                            self._exchange(schedule.exchange)
                        epoch_end, exchange = self._plan_epoch(schedule, generation)
                    generation = generation + 1 if schedule.callback else epoch_end
        except KeyboardInterrupt:
            self._halt()
            return "interrupt"

    def _halt(self) -> None:
        self._interrupted = True
        for island in self.islands:
            island.halted = True

    def _plan_epoch(self, schedule: Schedule, generation: int) -> tuple[int, bool]:
        """Return how far the populations can run apart, and whether an exchange follows."""
        last = min(generation + _LONGEST_EPOCH, schedule.n_generations)
        for end in range(generation + 1, last + 1):
            if self.random.random() < schedule.exchange_rate:
                return end, len(self.islands) > 1
        return last, False

    def _exchange(self, which: str) -> None:
        """Copy a tree from each population over the worst of the next, in a ring."""
        emigrate = tools.selBest if which == "best" else self.random.sample
        tools.migRing([island.population for island in self.islands], 1, emigrate, tools.selWorst)

    def _reason_to_stop(self, schedule: Schedule, generation: int, epoch_end: int) -> str | None:
        if self._interrupted:
            return "interrupt"
        if time.monotonic() >= schedule.deadline:
            return "max_time"
        if schedule.callback is not None and schedule.callback(generation):
            return "callback"
        if generation >= schedule.n_generations:
            return "n_generations"
        patience = schedule.n_iter_no_change
        if patience is not None and patience <= generation == epoch_end:
            earlier = max(
                record["best"]
                for island in self.islands
                for record in island.records[: generation - patience + 1]
            )
            if self.fittest().merit <= earlier + TIE:
                return "n_iter_no_change"
        return None

    def fittest(self) -> Individual:
        """Return the fittest tree that has lived."""
        return tools.selBest([tree for island in self.islands for tree in island.fittest], 1)[0]

    def front(self, others: list[Individual]) -> list[Individual]:
        """Return the trees, with `others`, that none beats in accuracy and size; smallest first."""
        front = tools.ParetoFront(similar=lambda first, second: True)
        front.update(tree.for_front() for tree in others)
        for island in self.islands:
            front.update([tree.for_front() for tree in list(island.most_accurate.values())])
        return list(reversed(front))

    def logbook(self) -> tools.Logbook:
        """Return one record for each generation of each population."""
        logbook = tools.Logbook()
        logbook.header = "population", "generation", "scored", "best", "mean", "accuracy", "leaves"
        for number, island in enumerate(self.islands):
            for record in list(island.records):
                logbook.record(population=number, **record)
        return logbook

"""What a report has to say, in whichever form it is handed over."""

from collections.abc import Mapping, Sequence

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.words import duration
from tefd_bayes.io.info import counted
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.report import baseline
from tefd_bayes.report.context import Context
from tefd_bayes.report.findings import DiagnosedRun, Finding, summarise
from tefd_bayes.report.model_card import false_alarms


class Contents:
    """The events of some runs, numbered and ranked, and the words around them; see `Report`."""

    def __init__(
        self,
        title: str,
        monitor: FaultMonitor,
        runs: Sequence[DiagnosedRun],
        context: Context,
        descriptions: Mapping[str, str] | None = None,
        remarks: Sequence[str] = (),
    ) -> None:
        self.title, self.monitor, self.runs, self.context = title, monitor, runs, context
        self.descriptions, self.remarks = dict(descriptions or {}), list(remarks)
        events = [(event, run) for run in runs for event in run.diagnosis.events]
        self.findings = [Finding(number, *found) for number, found in enumerate(events, 1)]
        self.ranked = sorted(
            self.findings, key=lambda found: (found.is_slight, -found.event.severity)
        )
        self.files: dict[str, str] = {}
        self.paths = ("FILE", "MODEL")

    @property
    def summary(self) -> list[str]:
        """A headline, then a few plain paragraphs."""
        backtest = false_alarms(self.monitor.summary()["backtest"])
        *found, share = summarise(self.runs, self.ranked, backtest, bool(self.context.normal))
        return [*found, *baseline.outages(self.runs), *(text for text, _ in self.advice), share]

    @property
    def advice(self) -> list[baseline.Advice]:
        """What there is to say of the baseline, each paragraph with the words to type."""
        normal_rows = self.monitor.summary()["normal_rows"]
        return [
            *baseline.chosen(self.runs, self.context),
            *baseline.out_of_date(self.runs, self.ranked, self.context, normal_rows, self.paths),
        ]

    @property
    def normal_periods(self) -> list[str]:
        """The periods of a single run that served as the baseline, as ``normal=`` takes them."""
        if self.context.normal or len(self.runs) > 1:
            return list(self.context.normal)
        return self.runs[0].periods(self.runs[0].known_good)

    @property
    def extent(self) -> str:
        """How much data there is, and of when."""
        rows, clock = sum(map(len, self.runs)), self.runs[0].clock
        text = f"{counted(rows, 'row')}, {counted(len(self.monitor.sensors_), 'tag')} watched"
        if len(self.runs) > 1:
            return f"{len(self.runs):,} runs, {text}"
        if clock.times is None:
            return text
        zone = f" ({clock.times.tz})" if clock.times.tz else ""
        step = f", every {duration(clock.step)}" if rows > 1 else ""
        return f"{text}, {clock.between(0, rows - 1)}{zone}{step}"

    def finding(self, number: int) -> Finding:
        """Return an event by its number, from 1."""
        if not 1 <= number <= len(self.findings):
            found = counted(len(self.findings), "event")
            raise InputError(f"There is no event {number}: {self.title} has {found}.")
        return self.findings[number - 1]

    def most_important(self, count: int | None) -> list[Finding]:
        """Return that many events, or all for None, in order of their alarms."""
        return sorted(self.ranked[:count], key=lambda finding: finding.number)

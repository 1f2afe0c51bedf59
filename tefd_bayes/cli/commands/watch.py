"""``tefd watch``: a monitor that keeps running."""

from pathlib import Path
from typing import Any

import click

from tefd_bayes.cli import options
from tefd_bayes.cli.reading import INPUT_FILE, reading_options


def _seconds(ctx: click.Context, param: click.Parameter, value: str | None) -> float | None:
    from tefd_bayes.io.options import duration
    from tefd_bayes.io.times import SECOND

    if value is not None and not duration(value):
        raise click.BadParameter(f"give a duration with its unit, such as 30min, not {value!r}.")
    return None if value is None else duration(value) / SECOND


def _renames(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [[name.strip() for name in value.partition("=")[::2]] for value in values]
    if not all(map(all, pairs)):
        raise click.BadParameter("write it as OLD=NEW.")
    return {old: new for old, new in pairs}  # noqa: C416


def _duration(flag: str, text: str) -> Any:
    return click.option(flag, metavar="TIME", callback=_seconds, help=text)


@click.command()
@click.argument("files", nargs=-1, type=INPUT_FILE)
@click.option(
    "-m",
    "--model",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="A model from tefd fit, or a folder of them from tefd fleet.",
)
@click.option(
    "--state", type=options.OUTPUT_FILE, help="Where to keep progress.  [default: MODEL.state]"
)
@click.option("--once", is_flag=True, help="Read what FILES hold now, in turn, and exit.")
@click.option("--log", type=options.OUTPUT_FILE, help="Also append the lines to this file.")
@click.option("--asset", metavar="NAME", help="What to call the feed.  [default: the model's name]")
@click.option(
    "--rename", metavar="OLD=NEW", multiple=True, callback=_renames, help="A tag's new name."
)
@_duration("--silence", "No new row for this long is an event.  [default: 1h or more]")
@_duration("--heartbeat", "Print a line this often, to show that the watcher is alive.")
@click.option(
    "--notify",
    metavar="URL",
    multiple=True,
    envvar="TEFD_NOTIFY",
    help="Also send events to this Apprise URL, or those in TEFD_NOTIFY.",
)
@click.option(
    "--min-severity", type=float, default=0, metavar="N", help="Notify from this severity on."
)
@_duration("--min-duration", "Notify once an event has lasted this long.")
@click.option("--mute", metavar="FROM..TO", multiple=True, help="Planned work: notify nobody.")
@click.option(
    "--poll",
    type=click.FloatRange(0.01, 86_400),
    default=1.0,
    metavar="SECONDS",
    help="How often to look at a growing file.  [default: 1]",
)
@options.exit_code
@reading_options
def watch(
    files: tuple[str, ...],
    model: Path,
    state: str | None,
    once: bool,
    log: str | None,
    reading: dict[str, Any],
    **given: Any,
) -> None:
    """Follow live data, and print a JSON line for each piece of news.

    A line is printed when an event opens, changes its name or ends. The input is one growing file
    for each asset, or standard input if there is no FILE. Progress is kept on disk, so a restart
    loses no event, and rows that were seen before are skipped.

    \b
      tefd watch live.csv --model plant.tefd
      tefd watch exports/*.csv --model plant.tefd --once --exit-code
      tefd watch pumps/*.csv --model models --notify mailto://...
    """  # noqa: D301
    files, state = files or ("-",), state or f"{model.resolve() if model.is_dir() else model}.state"
    if not once and len({Path(file).stem for file in files}) < len(files):
        raise click.UsageError("Files that are followed together need names of their own.")
    options.check_outputs([state, f"{state}.lock", f"{state}.inputs", log], [*files, str(model)])

    from tefd_bayes.cli.watching.announcing import Announcer
    from tefd_bayes.cli.watching.watcher import Settings
    from tefd_bayes.cli.watching.watchers import Watchers, locked

    for path in sorted(model.glob("*.tefd"))[:1] if model.is_dir() else [model]:
        options.load_monitor(str(path), reading)
    least = given["min_severity"], given["min_duration"] or 0
    announcer = Announcer(log, given["notify"], *least, given["mute"], reading)
    settings = Settings(announcer, given["rename"], given["silence"], given["heartbeat"])
    with locked(state):
        watchers = Watchers(model, Path(state), given["asset"] or model.stem, settings)
        try:
            (watchers.read_once if once else watchers.follow)(files, reading, given["poll"])
        except KeyboardInterrupt:  # the usual way to stop; all is on disk already
            return
    if watchers.failures:
        raise SystemExit(2)
    if given["exit_code"] and watchers.saw_event:
        raise SystemExit(options.EVENT_EXIT_CODE)

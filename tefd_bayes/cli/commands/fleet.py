"""``tefd fleet``: which of many similar assets to look at first."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import click

from tefd_bayes._shared.errors import InputError
from tefd_bayes.cli import options
from tefd_bayes.cli.parallel import scheduler_option
from tefd_bayes.cli.reading import flags_only, print_notes, reading_options

_LISTED = 20
_NO_EXPORTS = (
    ".tefd",
    ".html",
    ".htm",
    ".md",
    ".pdf",
    ".png",
    ".state",
    ".lock",
    ".inputs",
    ".asset",
)


def _cases(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[Any]:
    found = [re.fullmatch(r"\s*([^=]+?)\s*:\s*([^:=]+?)\s*=(.+)", value) for value in values]
    if None in found:
        raise click.BadParameter("write it as ASSET:NAME=FROM..TO.")
    return [match.groups() for match in found if match]


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.normal
@options.exclude
@options.ignore
@options.false_alarm_rate
@click.option(
    "--fault",
    "faults",
    metavar="ASSET:NAME=FROM..TO",
    multiple=True,
    callback=_cases,
    help="A known case of a fault, which its sisters then recognise.",
)
@click.option(
    "--models",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder of models: those in it are used, and the others are added.",
)
@click.option("--report", "page", type=options.OUTPUT_FILE, help="Write the page: NAME.html.")
@click.option("--table", type=options.OUTPUT_FILE, help="Write the ranking: NAME.csv.")
@click.option("--all", "list_all", is_flag=True, help=f"List all assets, not the top {_LISTED}.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
@options.as_json
@options.exit_code
@scheduler_option
@reading_options
def fleet(
    paths: tuple[Path, ...],
    models: Path | None,
    page: str | None,
    table: str | None,
    list_all: bool,
    jobs: int | None,
    as_json: bool,
    exit_code: bool,
    **settings: Any,
) -> None:
    """Give each of many assets a model, and rank them by their worst event.

    PATHS are folders of exports or single exports. A file is one asset, under the file's name,
    unless a column names its assets.

    \b
      tefd fleet pumps --report fleet.html
      tefd fleet pumps.csv --fault "P-3:worn seal=2026-03-09..2026-03-10" --models models
    """  # noqa: D301
    options.check_suffix("--report", page, ".html", ".htm")
    options.check_suffix("--table", table, ".csv")
    files = [file for path in paths for file in _exports(path)]
    options.check_outputs([page, table], map(str, files))
    if table and Path(table).exists() and not _is_ranking(Path(table)):
        raise InputError(f"{table} exists and is no ranking, so it is left alone.")

    from tefd_bayes.fleet import diagnose_fleet

    saved = sorted(models.glob("*.tefd")) if models else []
    monitors = {
        unquote(path.stem): options.load_monitor(str(path), settings["reading"]) for path in saved
    }
    assets = _Assets(files, settings["reading"])
    found = diagnose_fleet(assets, monitors=monitors, n_jobs=jobs or -1, verbose=True, **settings)
    if models:
        found.save_models(models)
    for path in filter(None, [page, table]):
        found.save(path)
        click.echo(f"Wrote {path}", err=True)
    records = found.to_records()
    click.echo(json.dumps(records, indent=2) if as_json else "\n".join(_lines(records, list_all)))
    if any(asset.problem for asset in found.assets):
        raise SystemExit(2)
    if exit_code and found.assets[0].events:
        raise SystemExit(options.EVENT_EXIT_CODE)


def _exports(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] not in ".~"]
    return [file for file in files if file.suffix not in _NO_EXPORTS and not _is_ranking(file)]


def _is_ranking(path: Path) -> bool:
    with path.open("rb") as file:
        return b"rank,asset,status" in file.read(30)


@dataclass
class _Assets:
    """The assets in some files, read as they are needed. An unreadable file gives its error."""

    files: list[Path]
    reading: dict[str, Any]
    _notes: set[str] = field(default_factory=set)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        homes: dict[str, Path] = {}
        for file in self.files:
            for name, table in self._read(file):
                if (home := homes.setdefault(name.casefold(), file)) != file:
                    raise InputError(f"Both {home} and {file} hold {name}. Join them into one.")
                yield name, table

    def _read(self, file: Path) -> Iterator[tuple[str, Any]]:
        from tefd_bayes.io.table import CHUNKED_MEMORY_BYTES, parse_file

        try:
            with parse_file(file, self.reading, memory_bytes=CHUNKED_MEMORY_BYTES) as parsed:
                print_notes(parsed.table(slice(0, 1)), self._notes)
                for name, rows in parsed.assets:
                    yield name or file.stem, parsed.table(rows)
        except InputError as error:
            yield file.stem, InputError(flags_only(str(error)))


def _lines(records: list[dict[str, Any]], list_all: bool) -> Iterator[str]:
    from tefd_bayes.report.words import printable

    yield f"Assets with events: {sum(bool(one['events']) for one in records):,} of {len(records):,}"
    telling = [one for one in records if one["sentence"]]
    shown = [one for one in telling if one["rank"] <= _LISTED or not one["events"]]
    width = max(len(one["asset"]) for one in records)
    for one in records if list_all else shown:
        severity = f"{one['severity']:.1f}" if one["events"] else ""
        start = f"{one['rank']:>4}  {one['asset']:<{width}}  {one['status']:<13} {severity:>5}"
        yield printable(f"{start}  {one['sentence']}".rstrip())
    if not list_all and len(shown) < len(telling):
        yield f"… and {len(telling) - len(shown):,} more with events; see --all"

"""``tefd check``: how a file reads, and what is wrong with its tags."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from tefd_bayes.cli.reading import INPUT_FILE, load_chunks, reading_options

if TYPE_CHECKING:
    from tefd_bayes.io import DataQuality


@click.command()
@click.argument("file", type=INPUT_FILE)
@click.option("--all", "every_tag", is_flag=True, help="List the sound tags too.")
@click.option("--json", "as_json", is_flag=True, help="Print every detail as JSON.")
@reading_options
def check(file: str, every_tag: bool, as_json: bool, reading: dict[str, Any]) -> None:
    """List each tag's bad values, stand-ins, gaps, frozen or interpolated stretches.

    FILE is an export as it is, or - for standard input. What was assumed in reading it goes to
    standard error.
    """
    from tefd_bayes.io import check_quality

    quality = check_quality(load_chunks(file, reading))
    if as_json:
        click.echo(json.dumps(quality.to_dict(), indent=2, allow_nan=False))
    else:
        click.echo("\n".join(_describe(quality, every_tag)))


def _describe(quality: "DataQuality", every_tag: bool) -> Iterator[str]:
    from tefd_bayes.io.info import listed

    yield quality.summary
    yield from quality.problems
    faulty = [tag for tag in quality.tags if tag.problems]
    if faulty:
        yield f"Tags with problems: {len(faulty):,} of {len(quality.tags):,}"
    else:
        yield "No tag has bad values, gaps, frozen or interpolated stretches, and none is constant."
    shown = quality.tags if every_tag else faulty
    titles = [f"{tag.name} [{tag.unit}]" if tag.unit else tag.name for tag in shown]
    width = max(map(len, titles), default=0)
    for title, tag in zip(titles, shown, strict=True):
        lines = tag.problems or [
            f"a state: {listed(tag.states)}"
            if tag.states
            else f"sound, from {tag.minimum:zg} to {tag.maximum:zg}"
        ]
        for number, line in enumerate(lines):
            yield f"  {'' if number else title:<{width}}  {line}"

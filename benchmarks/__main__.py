import tempfile
from pathlib import Path

import click

from benchmarks import against_presidio, chart, growth, interfaces, on_kafka
from benchmarks.workloads import Workload, from_path, generated
from spanmask.cli import collect_garbage_seldom

PARTS = ("presidio", "kafka", "interfaces", "growth")


@click.command()
@click.argument("paths", type=click.Path(exists=True, path_type=Path), nargs=-1)
@click.option("--only", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--chart", "chart_file", type=click.Path(path_type=Path), help="Write the ratios as SVG.")
def main(paths: tuple[Path, ...], only: tuple[str, ...], chart_file: Path | None) -> None:
    """Measure on generated traffic, and on PATHS: files or folders of OTLP/JSON Lines or of {"text": ...}."""
    collect_garbage_seldom()
    given = [from_path(path) for path in paths]
    ratios: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "presidio" in only:
            against_presidio.run([*given, Workload("generated", generated(200, "otlp-json"))], folder, ratios)
        if "kafka" in only:
            on_kafka.run(given, folder, ratios)
        if "interfaces" in only:
            interfaces.run(folder)
        if "growth" in only:
            growth.run()
    if chart_file and ratios:
        chart_file.write_text(chart.svg(ratios), "utf-8")


main()

"""The options that commands share. Nothing heavy is imported here, so that `--help` is instant."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def bounded(name: str, help: str, low: float, high: float, metavar: str = "DEG") -> Any:
    """A number option that, unlike a plain range, also refuses NaN."""
    return typer.Option(name, help=help, metavar=metavar, parser=lambda text: number(text, low, high))


def number(text: str, low: float, high: float) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise typer.BadParameter(f"{text!r} is not a number from {low:g} to {high:g}")
    return value


def _path(text: str) -> Path:
    if not text:  # most likely an unset shell variable, which must not mean the current folder
        raise typer.BadParameter("a name is empty")
    return Path(text)


Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Files or folders; - is standard input.", parser=_path)
]
Output = Annotated[
    str | None,
    typer.Option(
        "--output", "-o", metavar="PATH", help="A file, a folder, or - for standard output. [default: beside the input]"
    ),
]
Format = Annotated[
    Literal["jpg", "jpeg", "png", "tif", "tiff", "webp", "hdr"] | None,
    typer.Option(case_sensitive=False, help="The output's format. [default: the input's]"),
]
Quality = Annotated[int | None, typer.Option(min=1, max=100, metavar="N", help="For JPEG and WebP. [default: 95]")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
SkipExisting = Annotated[bool, typer.Option("--skip-existing", help="Leave outputs that exist, and do the rest.")]
Recursive = Annotated[bool, typer.Option("--recursive", "-r", help="Go into subfolders, and mirror them.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Inputs worked on at once. [default: the cores, up to 4]"),
]
Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where the networks run.")]
Model = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Your own generator, from pano export.")
]
GeneratorOnly = Annotated[
    bool, typer.Option("--generator-only", help="Give the generator's own pixels, without the photograph's texture.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object for each input.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors to standard error.")]
Pitch = Annotated[float | None, bounded("--pitch", "Aim the camera upward.", -90, 90)]
Roll = Annotated[float, bounded("--roll", "Turn the camera clockwise.", -360, 360)]

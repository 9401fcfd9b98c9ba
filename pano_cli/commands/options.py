"""The options that commands share. Nothing heavy is imported here, so that `--help` is instant."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from pano_cli.workflows import options


def degrees(name: str, help: str) -> Any:
    return typer.Option(name, help=help, metavar="DEG")


def number_or_auto(text: str, option: str) -> Any:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is neither a number nor `auto`", param_hint=option) from None


def circles(texts: list[str] | None, option: str) -> list[options.Circle]:
    try:
        return [(float(yaw), float(pitch), float(radius)) for yaw, pitch, radius in (t.split(",") for t in texts or ())]
    except ValueError:
        raise typer.BadParameter("it takes YAW,PITCH,DEG, such as 40,-10,5", param_hint=option) from None


def gathered[Settings: options.Options](kind: type[Settings], arguments: dict[str, Any], **changed: Any) -> Settings:
    """A workflow's options, from those of a command's arguments that have the same names."""
    return kind(**{field.name: arguments[field.name] for field in fields(kind) if field.name in arguments} | changed)


def check_generator(task: str, settings: options.GeneratorOptions) -> None:
    """A model or a device that the user chose is tried before any work, so that it fails once, not for each input."""
    if settings.model or settings.device == "cuda":
        from pano_cli.runtime import load_model

        load_model(task, Path(settings.model) if settings.model else None, settings.device)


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
    options.Format | None,
    typer.Option(case_sensitive=False, help="The output's format. [default: the input's]"),
]
Quality = Annotated[int | None, typer.Option(metavar="N", help="1 to 100, for JPEG, WebP and AVIF. [default: 95]")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
SkipExisting = Annotated[bool, typer.Option("--skip-existing", help="Leave outputs that exist, and do the rest.")]
Recursive = Annotated[bool, typer.Option("--recursive", "-r", help="Go into subfolders, and mirror them.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Inputs worked on at once. [default: the cores, up to 4]"),
]
Device = Annotated[options.Device, typer.Option(help="Where the networks run.")]
Model = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Your own generator, from pano export.")
]
GeneratorOnly = Annotated[
    bool, typer.Option("--generator-only", help="Give the generator's own pixels, without the photograph's texture.")
]
FlatOrRound = Annotated[
    options.FlatOrRound | None, typer.Option("--from", help="A whole sphere, or a flat photo. [default: recognised]")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object for each input.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors to standard error.")]
Pitch = Annotated[float, degrees("--pitch", "Aim the camera upward.")]
Roll = Annotated[float, degrees("--roll", "Turn the camera clockwise.")]

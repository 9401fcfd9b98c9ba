"""The options that say what to fill, which `inpaint` and `mask` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pano_cli.commands import options as opt
from pano_cli.commands import terminal
from pano_cli.workflows.options import MaskOptions

Mask = Annotated[
    Path | None,
    typer.Option(exists=True, metavar="PATH", help="White is filled. A folder holds masks named as the inputs."),
]
InvertMask = Annotated[bool, typer.Option("--invert-mask", help="Fill what the mask would keep.")]
Grow = Annotated[int, typer.Option(metavar="PX", help="Widen what is filled.")]
Nadir = Annotated[str | None, typer.Option(metavar="auto|DEG", help="Fill the rig, or this radius, underfoot.")]
Zenith = Annotated[float | None, opt.degrees("--zenith", "Fill this radius overhead.")]
Regions = Annotated[
    list[str] | None, typer.Option("--region", metavar="YAW,PITCH,DEG", help="Fill this radius round a direction.")
]
Seams = Annotated[
    list[str] | None, typer.Option("--seam", metavar="auto|YAW", help="Realign and level a stitch line, or all found.")
]
Mends = Annotated[
    list[str] | None, typer.Option("--mend", metavar="YAW,PITCH,DEG", help="Realign a short cut inside this circle.")
]
Remove = Annotated[
    list[str] | None, typer.Option(metavar="CLASS,...", help="Fill every person, car, dog... Needs the `detect` extra.")
]
DetectModels = Annotated[
    Path | None,
    typer.Option(file_okay=False, metavar="FOLDER", help="Where the networks for --remove are. [default: a cache]"),
]


def gathered[Selection: MaskOptions](kind: type[Selection], arguments: dict[str, Any], **changed: Any) -> Selection:
    names = [name.strip().lower().replace(" ", "-") for text in arguments["remove"] or () for name in text.split(",")]
    nadir = None if arguments["nadir"] is None else opt.number_or_auto(arguments["nadir"], "--nadir")
    regions, mends = opt.circles(arguments["regions"], "--region"), opt.circles(arguments["mends"], "--mend")
    seams = [opt.number_or_auto(text, "--seam") for text in arguments["seams"] or ()]
    parsed = {"nadir": nadir, "regions": regions, "mends": mends, "seams": seams, "remove": names}
    return opt.gathered(kind, arguments, **parsed, **changed)


def check_detector(options: MaskOptions, quiet: bool) -> None:
    """Fetched before any work, so that a failure is told once."""
    if options.remove:
        with terminal.working("Loading the detector; the first time, this downloads 320 MB", quiet):
            from pano_cli.pretrained.store import load_pretrained

            load_pretrained(Path(options.detect_models) if options.detect_models else None, options.device)

"""pano train, pano export and pano eval"""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from pano_cli.commands import options as opt
from pano_cli.commands import terminal
from pano_cli.errors import PanoError, UsageError, needing
from pano_cli.files.folders import FORMATS

# For each --task: the generator that it runs, its protocol, and the panoramas' width, where that is not their own.
TRIALS = {
    "outpaint": ("outpaint", "half", 512),
    "inpaint": ("inpaint", "square", 384),
    "photo": ("outpaint", "photo", 512),
    "repair": ("inpaint", "repair", None),
}
Data = Annotated[Path, typer.Option(exists=True, file_okay=False, metavar="FOLDER", help="Complete 2:1 panoramas.")]


def _refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise PanoError(f"{path} exists; give --overwrite")


def train(
    recipe: Annotated[
        str, typer.Argument(help="A TOML file, or the name of a recipe, such as outpaint, inpaint or scene.")
    ],
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="The run's folder. [default: runs/RECIPE]")
    ] = None,
    start_from: Annotated[
        str | None,
        typer.Option("--from", metavar="FILE", help="Start from an ONNX model's weights, or from `shipped`."),
    ] = None,
    minutes: Annotated[float | None, typer.Option(min=0, metavar="N", help="Save and stop after this long.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one value of the recipe.")
    ] = None,
    device: opt.Device = "auto",
    quiet: opt.Quiet = False,
) -> None:
    """Train a generator. The same command resumes a run that was stopped.

    \b
    Examples:
      pano train inpaint --data panoramas/ --from shipped --minutes 60
      pano train outpaint --data panoramas/ --set schedule.steps=100000
    """
    with needing("train"), terminal.working("Loading PyTorch", quiet):
        from pano_cli.runtime import shipped
        from pano_cli.training import loop
        from pano_cli.training.recipe import load_recipe

    settings = load_recipe(recipe, overrides or ())
    weights = shipped(settings.task) if start_from == "shipped" else Path(start_from) if start_from else None
    run, limit = output or Path("runs", Path(recipe).stem), math.inf if minutes is None else minutes
    terminal.print_path(loop.train(settings, data, run, start_from=weights, minutes=limit, device=device, quiet=quiet))


def export(
    checkpoint: Annotated[Path, typer.Argument(exists=True, help="A checkpoint, or the folder of its run.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: beside the checkpoint]")
    ] = None,
    overwrite: opt.Overwrite = False,
    quiet: opt.Quiet = False,
) -> None:
    """Write a checkpoint as an ONNX model for --model, checked against PyTorch.

    \b
    Examples:
      pano export runs/inpaint -o mine.onnx
    """
    checkpoint = checkpoint / "checkpoint.pt" if checkpoint.is_dir() else checkpoint
    _refuse_existing(output := output or checkpoint.with_suffix(".onnx"), overwrite)
    with needing("train"), terminal.working("Exporting", quiet):
        from pano_cli.training.export import export

        difference = export(checkpoint, output, overwrite)
    if not quiet:
        terminal.tell(f"ONNX Runtime and PyTorch differ by {difference:.1e} at most")
    terminal.print_path(output)


def evaluate(
    data: Data,
    task: Annotated[
        Literal["outpaint", "inpaint", "photo", "repair"] | None,
        typer.Option(
            help="A paper's protocol, a photo, or holes at full size. [default: both papers', or the model's]"
        ),
    ] = None,
    model: opt.Model = None,
    generator_only: opt.GeneratorOnly = False,
    size: Annotated[
        int | None, typer.Option(min=64, max=8192, metavar="WIDTH", help="[default: 512; inpaint 384; repair as it is]")
    ] = None,
    hole: Annotated[int, typer.Option(min=8, metavar="PX", help="The side of the square to inpaint.")] = 50,
    features: Annotated[
        str, typer.Option(metavar="NAME", help="The pretrained network for the kernel distance, or `none`.")
    ] = "microsoft/resnet-50",
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write input, result and truth side by side.")
    ] = None,
    overwrite: opt.Overwrite = False,
    device: opt.Device = "auto",
    json: opt.Json = False,
) -> None:
    """Score generators on panoramas that they were not trained on.

    \b
    Examples:
      pano eval --data held-out/ --json
      pano eval --data held-out/ --task repair --sheet sheet.jpg
    """
    if sheet:
        if sheet.suffix.lower() not in FORMATS:
            raise UsageError("--sheet must name a picture, such as sheet.jpg")
        _refuse_existing(sheet, overwrite)
    with needing("train"), terminal.working("Loading PyTorch"):
        import numpy as np

        from pano_cli.atomic import write_atomically
        from pano_cli.files.metadata import Metadata
        from pano_cli.files.writing import Encoding, encode
        from pano_cli.runtime import Model
        from pano_cli.training import evaluate, measures
        from pano_cli.training.panoramas import find_panoramas

        paths = find_panoramas(data)
        extractor = None if features == "none" else measures.pretrained_features(features)
    sheets = []
    for name in [task] if task else [Model(None, model, "cpu").task] if model else ["outpaint", "inpaint"]:
        if name not in TRIALS:
            raise PanoError(f"{model} is a model for {name}, not a generator")
        network, protocol, usual_width = TRIALS[name]
        if (width := size or usual_width) and (width % 2 or (name == "inpaint" and hole > width // 2)):
            raise UsageError("--size must be even, and at least twice --hole")
        trial = evaluate.Trial(Model(network, model, device), generator_only, width, hole)
        figures, picture = evaluate.evaluate(terminal.counted(paths, "Scoring"), getattr(trial, protocol), extractor)
        sheets.append(picture)
        record = {"task": name, "panoramas": len(paths)} | figures
        terminal.print_json(record) if json else terminal.print_table(record)
    if sheet:
        padded = [np.pad(part, ((0, 0), (0, sheets[0].shape[1] - part.shape[1]), (0, 0))) for part in sheets]
        write_atomically(
            sheet,
            *encode(np.vstack(padded), Metadata(), Encoding(FORMATS[sheet.suffix.lower()], "preview")),
            overwrite=overwrite,
        )

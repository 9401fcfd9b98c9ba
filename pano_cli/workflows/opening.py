"""Reading what a verb works on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from pano_cli.errors import PanoError
from pano_cli.files.picture import Picture
from pano_cli.files.reading import read_picture
from pano_cli.files.recognition import Projected, recognised
from pano_cli.files.sets import read_set
from pano_cli.workflows.delivery import Source
from pano_cli.workflows.options import GeneratorOptions

if TYPE_CHECKING:
    from pano_cli.runtime import Model


def read_projected(
    source: Source, projection: str | None = None, layout: str | None = None, fov: float | None = None
) -> Projected:
    """A picture or a set, in any projection."""
    if isinstance(source, bytes) or not Path(source).is_dir():
        return recognised(read_picture(source if isinstance(source, bytes) else Path(source)), projection, layout, fov)
    pieces = read_set(Path(source))
    if projection not in (None, pieces.projection):
        raise PanoError(f"the folder holds a {pieces.projection} set, not --from {projection}")
    return pieces


def read_photograph(source: Source, at_least: int = 0) -> Picture:
    """One picture, and not a set."""
    if not isinstance(source, bytes) and Path(source).is_dir():
        raise PanoError("it is a set of faces or tiles: join it first, with `pano convert --to erp`")
    return read_picture(source if isinstance(source, bytes) else Path(source), at_least)


def start_loading(task: str, options: GeneratorOptions) -> Callable[[], Model]:
    """Loads the generator while the picture is read. The function that comes back waits for it."""
    from pano_cli.runtime import load_model

    path = Path(options.model) if options.model else None
    return ThreadPoolExecutor(1).submit(load_model, task, path, options.device).result

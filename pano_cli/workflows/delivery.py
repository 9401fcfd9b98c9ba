"""What every verb does first and last: making sure that the destination may be written, and writing it."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from pano_cli.atomic import write_atomically
from pano_cli.errors import ExistsError, PanoError, UsageError
from pano_cli.files.folders import FORMATS, MANIFEST, images_in, listed_names, tile_files
from pano_cli.files.ownership import identity
from pano_cli.workflows.options import Options

if TYPE_CHECKING:
    from pano_cli.files.writing import Encoding, Pieces

Source = Path | str | bytes  # bytes are a file's content
Destination = Path | str | BinaryIO
Progress = Callable[[str, float], None]  # what is being done now, and the share of the whole that is finished


def unreported(stage: str, share: float) -> None:
    pass


@dataclass
class Result:
    facts: dict[str, Any] = field(default_factory=dict)  # what --json prints
    notes: list[str] = field(default_factory=list)  # what the user should hear
    status: str = "written"  # or skipped


def endangered(output: Path, as_set: bool) -> list[Path]:
    """What exists now, and writing to `output` could replace or delete."""
    if not (as_set and output.is_dir()):
        return [output] * os.path.lexists(output)
    named_as_ours = [path for path in images_in(output) if re.fullmatch(r"[pn][xyz]|tile_\d{4}", path.stem)]
    return [output, *named_as_ours, *(output / name for name in listed_names(output))]


class Delivery:
    """One result on its way. `inputs` are never replaced, except the first, if it is the destination by name."""

    def __init__(
        self,
        destination: Destination,
        options: Options,
        mark: str,
        inputs: Iterable[Source | None],
        as_set: bool = False,
    ) -> None:
        self.target = Path(destination) if isinstance(destination, str | os.PathLike) else destination
        self.options, self.mark, self.as_set = options, mark, as_set
        self.format = options.format and FORMATS[f".{options.format}"]
        if not isinstance(self.target, Path):
            if as_set:
                raise UsageError("faces and tangent images need a folder to go to")
            return
        if not as_set:
            self._take_format(self.target)
        for index, path in enumerate(inputs):
            if isinstance(path, str | os.PathLike):
                self._protect(Path(path), self.target, may_be_named=index == 0 and not as_set)

    def _take_format(self, path: Path) -> None:
        named = FORMATS.get(path.suffix.lower())
        if named is None or self.format not in (None, named):
            reason = f"--format is {self.options.format}" if named else f"use one of {' '.join(FORMATS)}"
            raise UsageError(f"cannot write {path}: {reason}")
        self.format = named

    def _protect(self, path: Path, target: Path, may_be_named: bool) -> None:
        in_place = may_be_named and path.name == target.name and identity(path.parent) == identity(target.parent)
        if not in_place and (own := identity(path)) and own in map(identity, endangered(target, self.as_set)):
            raise UsageError(f"the result would replace the input {path}; choose another -o")

    def check_free(self) -> bool:
        """Fails if the destination is taken, and may be neither replaced nor skipped. Says whether it is empty."""
        path = self.target
        if not isinstance(path, Path) or not os.path.lexists(path):
            return True
        if path.is_dir() != self.as_set:
            raise PanoError(f"{path} is {'not ' * self.as_set}a folder")
        if self.as_set and not (path / MANIFEST).exists():  # whose pictures these are is settled as they are moved in
            return True
        if not (self.options.overwrite or self.options.skip_existing):
            raise ExistsError(path)
        return False

    def is_done(self) -> bool:
        """Whether there is nothing to do, under `skip_existing`. Fails as `check_free` does."""
        if self.check_free() or not (self.options.skip_existing and isinstance(self.target, Path)):
            return False
        return not self.as_set or all(tile_files(self.target, listed_names(self.target)))

    def encoding(self, input_format: str, lossy: bool) -> Encoding:
        from pano_cli.files.writing import DEFAULT_QUALITY, Encoding

        quality = self.options.quality or (DEFAULT_QUALITY if lossy else None)
        return Encoding(self.format or input_format, self.mark, quality)

    def write(self, pieces: Pieces) -> None:
        if isinstance(self.target, Path):
            write_atomically(self.target, *pieces, overwrite=self.options.overwrite)
        else:
            self.target.writelines(pieces)
            self.target.flush()

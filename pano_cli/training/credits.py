"""credits.csv, as spreadsheets save it: where each training panorama was taken, and whether indoors."""

import csv
import io
from pathlib import Path

from pano_cli.errors import PanoError

ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False, "": None}


def read_credits(folder: Path, paths: list[Path]) -> tuple[list[str], list[bool | None]]:
    """Each panorama's place and whether it is indoors, from a table in or beside the folder. Both may be unknown."""
    rows: dict[Path, dict[str, str]] = {}
    for parent in (folder.resolve().parent, folder):
        for table in (path for path in parent.glob("[cC]redits.[cC][sS][vV]") if path.is_file()):
            listed = {
                (parent / row["file"].replace("\\", "/")).resolve(): row for row in _rows(table) if row.get("file")
            }
            if parent == folder and not listed.keys() & {path.resolve() for path in paths}:
                raise PanoError(
                    f"{table} names none of the panoramas: its `file` column holds paths from its own folder"
                )
            rows |= listed
    found = [rows.get(path.resolve(), {}) for path in paths]
    answers = [row.get("indoors", "").lower() for row in found]
    if odd := set(answers) - ANSWERS.keys():
        raise PanoError(f"in credits.csv, `indoors` is yes, no or empty, not {min(odd)!r}")
    return [row.get("place") or str(path) for row, path in zip(found, paths, strict=True)], [*map(ANSWERS.get, answers)]


def _rows(table: Path) -> list[dict[str, str]]:
    try:
        text = table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PanoError(f"{table} is not UTF-8: save it as “CSV UTF-8”") from None
    for delimiter in ",;\t":
        try:
            rows = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=delimiter)]
        except csv.Error as error:
            raise PanoError(f"{table} cannot be read ({error})") from error
        for at, row in enumerate(rows):  # a title may come first
            if "file" in (header := [cell.lower() for cell in row]) and {"place", "indoors"} & set(header):
                return [dict(zip(header, row, strict=False)) for row in rows[at + 1 :]]
    raise PanoError(f"{table} has no header with the columns `file` and `place`: add them, or rename it")

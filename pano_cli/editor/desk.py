"""What the page can ask for, and what it is told: the list of pictures, and the one that is open."""

import shlex
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pano_cli.errors import ExistsError, PanoError, cause, concerning
from pano_cli.limits import WIDEST_PHOTO
from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.rotation import Aim
from pano_cli.workflows.editing import Edit
from pano_cli.workflows.options import InpaintOptions

LARGEST_VIEW = 4096  # pixels a side
Message = dict[str, Any]
Place = Callable[[int, str], Path]  # where a picture's result with that mark goes; fails if it may not


class Desk:
    def __init__(self, files: Sequence[Path], place: Place, options: InpaintOptions, outpaint_size: int) -> None:
        self.files, self.place, self.options, self.outpaint_size = files, place, options, outpaint_size
        self.index, self.progress = 0, {"stage": "", "share": 0.0}
        self.edit: Edit | None = None
        self.lock = threading.Lock()

    @property
    def is_unsaved(self) -> bool:
        return self.edit is not None and self.edit.is_unsaved

    def act(self, request: Message) -> Message:
        """The answer always holds the whole state, and maybe `notes`, an `error`, a `question` or a `command`."""
        with self.lock:
            try:
                answer = self._carry_out(request)
            except ExistsError as error:
                answer = {"question": "replace", "path": str(error.path)}
            except Exception as error:  # the page must hear of anything, or it would wait for ever
                answer = {"error": cause(error)}
            self._report("", 0)
            return answer | {"state": self._state()}

    def view(self, layer: str, camera: Message) -> bytes:
        """Without a field of view, the whole picture at that width or less."""
        with self.lock:
            edit = self._opened()
            whole = edit.canvas.chart
            scale = min(float(camera["width"]), LARGEST_VIEW) / max(whole.width, whole.height)
            return edit.view(layer, _perspective(camera) if "fov" in camera else whole.scaled(min(scale, 1)))

    def _opened(self) -> Edit:
        if self.edit is None:
            raise PanoError("no picture is open")
        return self.edit

    def _report(self, stage: str, share: float) -> None:
        self.progress = {"stage": stage, "share": share}

    def _carry_out(self, request: Message) -> Message:
        action, confirmed = request["action"], request.get("confirmed") is True
        if action == "start":
            return {} if self.edit else self._open(self.index, confirmed)
        if action == "open":
            return self._open(int(request["index"]), confirmed)
        if request["picture"] != self.index:
            raise PanoError("another window has opened a different picture, so nothing was done")
        edit, notes = self._opened(), []
        match action:
            case "paint":
                edit.paint(_perspective(request["view"]), request["points"], request["radius"], request["erase"])
            case "select":
                notes = edit.select(request["what"], self._report)
            case "clear":
                edit.clear()
            case "fill":
                edit.fill(self._report)
            case "reseed":
                edit.reseed(int(request["step"]), self._report)
            case "mend":
                yaw, pitch, radius = (round(float(number), 2) for number in request["circle"])
                notes = edit.mend((yaw, pitch, radius), self._report)
            case "outpaint":
                notes = edit.outpaint(self._report)
            case "undo":
                edit.history.undo()
            case "redo":
                edit.history.redo()
            case "save":
                self._report("Saving", 0)
                path = self.place(self.index, edit.mark)
                notes = [f"saved {path}", *edit.save(path, confirmed)]
            case "repeat":
                path = self.place(self.index, "mask")
                if edit.has_mask or not (edit.state.mends or edit.mark == "outpainted"):
                    edit.save_mask(path, confirmed)
                    notes = [f"saved {path}"]
                return {"notes": notes, "command": shlex.join(edit.command(path))}
            case _:
                raise PanoError(f"there is no action {action!r}")
        return {"notes": notes}

    def _open(self, index: int, confirmed: bool) -> Message:
        if not 0 <= index < len(self.files):
            raise PanoError("there is no such picture")
        if self.is_unsaved and not confirmed:
            return {"question": "discard"}
        self.index, self.edit = index, None
        self._report("Opening", 0)
        with concerning(self.files[index].name):
            self.edit = Edit(self.files[index], self.options, self.outpaint_size)
        return {"notes": self.edit.canvas.work.picture.notes}

    def _state(self) -> Message:
        state: Message = {"files": [path.name for path in self.files], "index": self.index, "picture": None}
        if edit := self.edit:
            chart = edit.canvas.chart
            state["picture"] = {
                "flat": not edit.canvas.work.sphere,
                "size": [chart.width, chart.height],
                "crop": [chart.left, chart.top, chart.across, chart.down],
                "canvas": edit.canvas.version,
                "version": edit.state.picture,
                "marked": bool(edit.canvas.mask.any()),
                "last": edit.state.last,
                "seed": edit.state.seed,
                "undo": bool(edit.history.done),
                "redo": bool(edit.history.undone),
                "unsaved": edit.is_unsaved,
            }
        return state


def _perspective(camera: Message) -> Perspective:
    width, height, fov = int(camera["width"]), int(camera["height"]), float(camera["fov"])
    if not (0 < min(width, height) <= max(width, height) <= LARGEST_VIEW and 0 < fov < WIDEST_PHOTO):
        raise PanoError("that is no view")
    return Perspective(width, height, fov, aim=Aim(float(camera["yaw"]), float(camera["pitch"])))

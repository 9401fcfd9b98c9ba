"""pano info"""

from typing import Any

from pano_cli import workflows
from pano_cli.commands import options as opt
from pano_cli.commands import terminal
from pano_cli.commands.batch import Batch
from pano_cli.commands.inputs import Task
from pano_cli.workflows.delivery import Result


def info(
    inputs: opt.Inputs,
    recursive: opt.Recursive = False,
    jobs: opt.Jobs = None,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Show projection, size, depth, coverage, field of view and pose.

    \b
    Examples:
      pano info pano.jpg
      pano info shoot/ --recursive --json
    """

    def show(task: Task, result: Result) -> None:
        if json:
            terminal.print_json({"input": task.source} | result.facts)
        else:
            terminal.print_table({"input": task.source} | _readable(result.facts))
            print(flush=True)

    batch = Batch(inputs, None, recursive, jobs, json, quiet)
    batch.each(batch.find(sets=True), lambda task, _: workflows.describe(task.read()), show)


def _readable(facts: dict[str, Any]) -> dict[str, object]:
    angles = [f"{name} {angle:g}°" for name, angle in (facts["pose"] or {}).items() if angle is not None]
    return {
        "projection": facts["projection"]
        + (f" ({facts['layout']})" if facts["layout"] else "")
        + ", stereo" * facts["stereo"],
        "size": f"{facts['width']}×{facts['height']}",
        "depth": f"{facts['depth']}-bit {facts['channels']}",
        "coverage": f"{facts['coverage']:.1%} of the sphere",
        "field of view": f"{facts['fov']:g}° × {facts['vertical_fov']:g}°"
        + (f", from {facts['fov_basis']}" if facts["fov_basis"] else ""),
        "pose": ", ".join(angles) or "not recorded",
    }

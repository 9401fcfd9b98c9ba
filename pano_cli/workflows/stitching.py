"""Mending a picture's stitches, and telling what was found."""

import numpy as np

from pano_cli.jobs.stitch import plan as job
from pano_cli.jobs.stitch.cuts import Cut
from pano_cli.workflows.delivery import Progress, Result
from pano_cli.workflows.options import MaskOptions
from pano_cli.workflows.retouching import Retouch


def find_stitches(work: Retouch, options: MaskOptions, progress: Progress) -> list[job.Plan]:
    """One for each eye, since each has seams of its own."""
    if options.seams or options.mends:
        progress("Mending stitches", 0.15)
    yaws, auto = [yaw for yaw in options.seams if not isinstance(yaw, str)], "auto" in options.seams
    return [
        job.plan(eye.pixels, work.sphere, yaws, options.mends, auto) if work.sphere else job.Plan() for eye in work.eyes
    ]


def mend_stitches(
    work: Retouch, plans: list[job.Plan], options: MaskOptions, mask: np.ndarray, result: Result
) -> np.ndarray:
    """Returns the mask, with whatever the mending leaves to be filled. The first eye's finds are told."""
    for eye, plan in zip(work.eyes, plans, strict=True):
        if work.sphere and (plan.seams or plan.cuts):
            job.carry_out(eye.pixels, work.sphere, plan, eye.changed, mask := mask.copy())
    plan = plans[0]
    result.facts |= {"seams": [], "cuts": []}
    for seam in plan.seams:
        assert work.sphere
        jump = float(np.abs(seam.meridian.slips).max()) * 360 / work.sphere.period * seam.meridian.has_slipped
        step = seam.step.size if seam.step else 0.0
        result.facts["seams"].append({"yaw": seam.yaw, "step": step, "jump": round(jump, 2)})
        done = [f"a step of {step:+.1%} levelled"] if step else []
        done += [f"sides up to {jump:.1f}° apart realigned"] if jump else []
        result.notes.append(f"seam at yaw {seam.yaw:zg}°: {' and '.join(done) or 'its sides are in line'}")
    for cut, status in [*((cut, "mended") for cut, _ in plan.cuts), *((cut, "doubtful") for cut in plan.doubts)]:
        result.facts["cuts"].append(facts := _facts(cut) | {"status": status})
        told = "mended a jump of {jump:g}° at yaw {yaw:zg}°, pitch {pitch:zg}°"
        if status == "doubtful":
            told = "left alone, as it may be real: a jump of {jump:g}° that --mend={mend} would close"
        result.notes.append(told.format_map(facts))
    result.notes += ["no cut found in --mend={:g},{:g},{:g}".format(*circle) for circle in plan.empty_circles]
    if options.seams and not (plan.seams or plan.cuts):
        result.notes.append("nothing was sure enough to mend" if plan.doubts else "no seam found")
    return mask


def _facts(cut: Cut) -> dict:
    yaw, pitch, jump = round(cut.place.yaw, 1), round(cut.place.pitch, 1), round(abs(cut.slip), 2)
    return {"yaw": yaw, "pitch": pitch, "jump": jump, "mend": f"{yaw:zg},{pitch:zg},{max(2, round(jump))}"}

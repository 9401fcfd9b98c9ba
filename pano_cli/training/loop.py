"""A training run: start or resume, show progress, save, and stop on time."""

import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import torch
from rich.console import Console
from rich.progress import Progress, track
from torch import distributed
from torch.utils.data import DataLoader, default_collate

from pano_cli.atomic import write_atomically
from pano_cli.errors import PanoError
from pano_cli.runtime import shipped
from pano_cli.training.checkpoint import load_checkpoint, save_checkpoint
from pano_cli.training.examples import Examples
from pano_cli.training.export import load_exported_weights
from pano_cli.training.networks import inputs_in
from pano_cli.training.recipe import Recipe
from pano_cli.training.scene_network import SceneNetwork
from pano_cli.training.trainer import Trainer

SAVE_EVERY = 60  # seconds
CLASS_COLOURS = (-0.5, 0, 0.5), (0.5, 0.5, -0.5), (-0.3, 0.3, -0.3), (0.3, -0.3, 0.3), (1, -1, -1), (-1, 1, 1)


def train(
    recipe: Recipe,
    data: Path,
    run: Path,
    *,
    start_from: Path | None = None,
    minutes: float = math.inf,
    device: str = "auto",
    quiet: bool = False,
) -> Path:
    """Train until the recipe's last step or the time limit, resuming `run` if it has begun. Returns the checkpoint."""
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    trainer = Trainer(recipe, _torch_device(device))
    if processes > 1:
        distributed.init_process_group("nccl" if trainer.device.type == "cuda" else "gloo")
    checkpoint = run / "checkpoint.pt"
    _begin(trainer, checkpoint, start_from)
    console = Console(stderr=True, quiet=quiet or rank > 0)
    examples = Examples(recipe, data, run)
    share = range(rank, len(examples.panoramas.paths), processes)
    doing = "Labelling" if examples.scenes else "Reading"
    for _ in track(examples.prepare(share, device), doing, len(share), console=console, transient=True):
        pass
    _agree(False, trainer.device)  # waits until every process has cached its share

    size, steps = recipe.schedule.batch, recipe.schedule.steps
    firsts = range((trainer.step * processes + rank) * size, steps * processes * size, processes * size)
    batches = _loader(examples, ([*range(n, n + size)] for n in firsts), trainer.device, processes)
    saved = time.monotonic()
    deadline = saved + 60 * minutes
    history = defaultdict(list)
    with Progress(console=console, transient=True) as progress:
        bar = progress.add_task("Training", total=steps, completed=trainer.step)
        for batch in batches:
            for name, value in trainer.learn(batch).items():
                history[name].append(value)
            progress.advance(bar)
            done = _agree(time.monotonic() > deadline or trainer.step == steps, trainer.device)
            if rank == 0 and (done or time.monotonic() > saved + SAVE_EVERY):
                means = {name: round(torch.stack(values).mean().item(), 5) for name, values in history.items()}
                if not all(map(math.isfinite, means.values())):
                    raise PanoError("training diverged; the last checkpoint is kept. Lower schedule.rate and resume")
                save_checkpoint(checkpoint, recipe, trainer.state())
                _save_sheet(trainer, examples, run / "samples.png")
                with (run / "log.jsonl").open("a") as log:
                    print(line := json.dumps({"step": trainer.step} | means), file=log)
                console.print(line, soft_wrap=True)
                saved = time.monotonic()
                history.clear()
            if done:
                break
    if processes > 1:
        distributed.destroy_process_group()
    return checkpoint


def _loader(examples: Examples, numbers: Iterator[list[int]], device: torch.device, processes: int) -> DataLoader:
    """A GPU is fed by all the spare cores. On a CPU there are none."""
    on_gpu = device.type == "cuda"
    workers = max(min(16, cv2.getNumberOfCPUs() // processes - 1), 0) if on_gpu else 0
    return DataLoader(examples, batch_sampler=numbers, num_workers=workers, pin_memory=on_gpu, worker_init_fn=_one_core)


def _one_core(_worker: int) -> None:
    cv2.setNumThreads(1)


def _torch_device(choice: str) -> torch.device:
    if choice != "cpu" and torch.cuda.is_available():
        torch.cuda.set_device(index := int(os.environ.get("LOCAL_RANK", 0)))
        torch.backends.cudnn.benchmark = True  # every batch has the same shape
        return torch.device("cuda", index)
    if choice == "cuda":
        raise PanoError("PyTorch finds no CUDA device: install a CUDA build of torch, or use --device cpu")
    torch.set_flush_denormal(True)  # tiny gradients otherwise slow a CPU several times over
    return torch.device("cpu")


def _begin(trainer: Trainer, checkpoint: Path, start_from: Path | None) -> None:
    if checkpoint.exists():
        earlier, state = load_checkpoint(checkpoint)
        shapes = [(r.task, r.network, r.loss.critics, r.loss.critic_width) for r in (earlier, trainer.recipe)]
        if shapes[0] != shapes[1] or earlier.schedule.optimiser != trainer.recipe.schedule.optimiser:
            raise PanoError(f"{checkpoint} was made with another network or optimiser: choose another -o folder")
        trainer.restore(state)
        return
    if start_from:
        load_exported_weights(trainer.network, trainer.recipe.task, start_from)
    elif trainer.recipe.network.scene_widths:
        load_exported_weights(trainer.network.get_submodule("scene"), "scene", shipped("scene"))
    elif trainer.recipe.network.backbone and isinstance(trainer.network, SceneNetwork):
        trainer.network.backbone.load_pretrained(trainer.recipe.network.backbone)
    trainer.average.load_state_dict(trainer.network.state_dict())


def _agree(stop: bool, device: torch.device) -> bool:
    """Whether any process wants to stop: all must leave on the same step."""
    if not distributed.is_initialized():
        return stop
    distributed.all_reduce(votes := torch.tensor(float(stop), device=device))
    return bool(votes)


@torch.no_grad()
def _save_sheet(trainer: Trainer, examples: Examples, path: Path) -> None:
    """The same examples each time: the input, the averaged network's result and the truth."""
    batch = default_collate([examples[number] for number in range(8)])
    batch = {name: maps.to(trainer.device).float() for name, maps in batch.items()}
    image, mask, output = batch["image"], batch["mask"], trainer.average(**inputs_in(batch))
    columns = [image * (1 - mask), output.get("completed", image), image]
    if "lines" in batch:
        columns[0] += batch["lines"][:, :3] * batch["lines"][:, 3:]
    if "roles" in output:
        columns += [output["roles"] * 2 - 1, batch["roles"] * 2 - 1]
    if "classes" in output:
        colours = torch.tensor(CLASS_COLOURS, device=trainer.device)
        tints = (torch.einsum("bkyx,kc->bcyx", maps["classes"].to(colours), colours) for maps in (output, batch))
        columns[1:] = [torch.nn.functional.interpolate(tint, image.shape[2:]) + image / 2 for tint in tints]
    sheet = torch.cat(list(torch.cat(columns, 3)), 1).permute(1, 2, 0).flip(2)
    write_atomically(path, cv2.imencode(".png", (sheet * 127.5 + 128).clamp(0, 255).byte().cpu().numpy())[1].data)

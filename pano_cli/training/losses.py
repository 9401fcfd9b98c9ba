"""What the networks and their critics minimise."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pano_cli.jobs.find.classes import SURFACES
from pano_cli.training.recipe import Loss, Recipe

Batch = dict[str, Tensor]
Pairs = list[tuple[Tensor, Tensor]]  # the perceiver's maps of the truth and of the result
Case = tuple[nn.Module, Tensor, Tensor]  # a critic, with its real and its generated input
LOCAL_SIDE = 48
FAINTEST = 0.01  # an error of about one colour level, below which no power makes it count for more


def fidelity(output: Batch, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
    """The terms that compare a network's output with the truth."""
    loss, steepest = recipe.loss, recipe.data.steepest
    if "logits" in output:
        return _class_terms(output["logits"], batch["classes"], batch["valid"])
    if "pitch" in output:
        pitches = torch.linspace(-steepest, steepest, output["pitch"].shape[1], device=batch["pitch"].device)
        target = F.softmax(-((pitches - batch["pitch"][:, None]) ** 2) / 4, 1)
        return {"pitch": -(target * output["pitch"]).sum(1).mean()}
    # Far from any known pixel many fills are right, so the true one counts for less.
    weights = batch["mask"] * batch["valid"] * loss.discount ** batch["distance"]
    terms: dict[str, Tensor] = {
        stage: loss.l1 * _weighted_mean((output[stage] - batch["image"]).abs(), weights, loss.power)
        for stage in ("coarse", "completed")
        if stage in output
    }
    if "roles" in output:
        # The roles of known pixels decide what may be copied, so they count for more.
        weights = batch["valid"] * (10 - 9 * batch["mask"])
        terms["roles"] = loss.roles * _weighted_mean((output["roles"] - batch["roles"]) ** 2, weights)
    return terms


def _class_terms(logits: Tensor, truth: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """All are (batch, class, row, column). Subjects and rigs are small, so their overlap counts as well (Dice)."""
    surfaces = -(truth * weights)[:, :SURFACES] * logits[:, :SURFACES].log_softmax(1)
    terms = {"surfaces": surfaces.sum() / (weights[:, 0].sum() + 1)}
    for channel, name in enumerate(("subject", "rig"), SURFACES):
        logit, wanted, weight = (maps[:, channel] for maps in (logits, truth, weights))
        found, wanted_here = logit.sigmoid() * weight, wanted * weight
        misses = (1 - (2 * (found * wanted).sum((1, 2)) + 8) / ((found + wanted_here).sum((1, 2)) + 8)).mean()
        terms[name] = 4 * F.binary_cross_entropy_with_logits(logit, wanted, weight * (1 + wanted)) + misses / 2
    return terms


def perceptual(features: Pairs, batch: Batch) -> Tensor:
    """The difference in features for each unit of the holes' area, since only there do the pictures differ."""
    differences = torch.stack([(made - real).abs().mean(dtype=torch.float32) for real, made in features])
    return differences.mean() / ((batch["mask"] * batch["valid"]).mean() + 1e-3)


def generator_loss(cases: list[Case]) -> Tensor:
    return -torch.stack([critic(fake).float().mean() for critic, _, fake in cases]).sum()


def critic_loss(cases: list[Case], loss: Loss) -> Tensor:
    terms = []
    for critic, real, fake in cases:
        real_scores, fake_scores = critic(torch.cat([real, fake.detach()])).float().chunk(2)
        if loss.hinge:
            real_scores, fake_scores = real_scores.clamp(max=1), fake_scores.clamp(min=-1)
        terms.append(fake_scores.mean() - real_scores.mean())
        if loss.gradient_penalty:
            between = real.lerp(fake.detach(), torch.rand(len(real), 1, 1, 1, device=real.device)).requires_grad_()
            (slope,) = torch.autograd.grad(critic(between).mean((1, 2, 3)).sum(), between, create_graph=True)
            in_hole = slope[:, :3] * real[:, 3:]
            terms.append(loss.gradient_penalty * (in_hole.flatten(1).norm(dim=1) - 1).square().mean())
    return torch.stack(terms).sum()


def _weighted_mean(values: Tensor, weights: Tensor, power: float = 1) -> Tensor:
    means = (values.mean(1, keepdim=True) * weights).sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + 1)
    return ((means + FAINTEST) ** power - FAINTEST**power).mean()


def cases_for(critics: nn.ModuleDict, made: Tensor, features: Pairs, batch: Batch, loss: Loss) -> Iterator[Case]:
    """Tripods are blanked in both pictures, so that neither is rewarded."""
    for name, critic in critics.items():
        if name == "features":
            yield from ((head, *pair) for head, pair in zip(critic.children(), features, strict=True))
            continue
        real, fake = (torch.cat([image * batch["valid"], batch["mask"]], 1) for image in (batch["image"], made))
        real, fake = (F.avg_pool2d(images, loss.critic_shrink) for images in (real, fake))
        yield (critic, real, fake) if name == "global" else (critic, _around_hole(real), _around_hole(fake))


def _around_hole(images: Tensor) -> Tensor:
    """A window on the middle of each hole; the mask is the last channel."""
    windows = []
    for image in images:
        side = min(LOCAL_SIDE, *image.shape[1:])
        centre = image[-1].detach().nonzero().float().mean(0).nan_to_num()
        top, left = (int((centre[axis] - side / 2).clamp(0, image.shape[axis + 1] - side)) for axis in (0, 1))
        windows.append(image[:, top : top + side, left : left + side])
    return torch.stack(windows)

"""One optimisation step, and the state that it changes."""

import copy
from typing import Any

import torch
from torch import Tensor, distributed, nn

from pano_cli.training import losses
from pano_cli.training.losses import Batch
from pano_cli.training.muon import Muon
from pano_cli.training.networks import build_critic, build_network, inputs_in
from pano_cli.training.perception import Perception
from pano_cli.training.recipe import Recipe

WARM_UP_STEPS = 50
BACKBONE_SHARE = 0.15  # of the rate: larger steps undo what a pretrained network knows


def _echoed(batch: Batch, echoes: int) -> Batch:
    """Each picture again with its neighbours' holes, unsketched, and mirrored every other time."""
    copies = [batch]
    for shift in range(1, echoes + 1):
        echo = batch | {name: batch[name].roll(shift, 0) for name in ("mask", "distance")}
        echo |= {"lines": torch.zeros_like(batch["lines"])} if "lines" in batch else {}
        copies.append({name: maps.flip(3) for name, maps in echo.items()} if shift % 2 else echo)
    return {name: torch.cat([copy[name] for copy in copies]) for name in batch}


class Trainer:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        torch.manual_seed(recipe.schedule.seed)  # also what makes every process start from the same weights
        self.recipe, self.device, self.step = recipe, device, 0
        self.network = self._placed(build_network(recipe))
        self.average = copy.deepcopy(self.network).requires_grad_(False).eval()
        self.critics = self._placed(nn.ModuleDict({kind: build_critic(recipe, kind) for kind in recipe.loss.critics}))
        self.perception = self._placed(Perception(recipe.loss.perceiver)) if recipe.loss.perceptual else None
        native_on_cuda = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.bf16 = native_on_cuda or (device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())

        schedule = recipe.schedule
        betas = schedule.betas[0], schedule.betas[1]
        weights = {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}
        pretrained = [weights.pop(name) for name in list(weights) if name.startswith("backbone.")]
        hidden = {
            name: weight
            for name, weight in weights.items()
            if schedule.optimiser == "muon" and weight.ndim > 1 and "head" not in name and "embedding" not in name
        }
        others = [weight for name, weight in weights.items() if name not in hidden]
        self.optimisers: dict[str, torch.optim.Optimizer] = {"adam": torch.optim.Adam(others, schedule.rate, betas)}
        if pretrained:
            self.optimisers["backbone"] = torch.optim.Adam(pretrained, schedule.rate, betas)
        if hidden:
            self.optimisers["muon"] = Muon(hidden.values(), schedule.rate)
        if self.critics:
            self.optimisers["critic"] = torch.optim.Adam(self.critics.parameters(), schedule.critic_rate, (0.5, 0.9))

    def _placed[M: nn.Module](self, module: M) -> M:
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _quickly(self, allowed: bool = True) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.bf16 and allowed)

    def learn(self, batch: Batch) -> dict[str, Tensor]:
        """Returns the losses still on the device: reading them would stall a GPU."""
        loss, schedule = self.recipe.loss, self.recipe.schedule
        torch.manual_seed(schedule.seed + self.step)  # so that a resumed run draws what an unbroken one would
        batch = {key: value.to(self.device, non_blocking=True).float() for key, value in batch.items()}
        batch = _echoed(batch, self.recipe.data.echoes)
        progress = self.step / schedule.steps
        pace = min(1.0, (self.step + 1) / WARM_UP_STEPS, (1 - progress) / max(schedule.cooldown, 1e-9))
        inputs = [maps.contiguous(memory_format=torch.channels_last) for maps in inputs_in(batch).values()]
        with self._quickly():
            output = {name: value.float() for name, value in self.network(*inputs).items()}
        terms, report, features = losses.fidelity(output, batch, self.recipe), {}, []
        if self.perception:
            made = batch["image"].lerp(output["completed"], batch["valid"])
            with self._quickly():
                features = self.perception(batch["image"], made)
            terms["perceptual"] = loss.perceptual * losses.perceptual(features, batch)
        if self.critics and loss.adversarial and progress >= loss.adversarial_from:
            cases = list(losses.cases_for(self.critics, output["completed"], features, batch, loss))
            self.critics.requires_grad_(True)
            with self._quickly(bool(features)):  # features come in bf16
                report["critic"] = losses.critic_loss(cases, loss)
            self._descend(report["critic"], self.critics, {"critic": schedule.critic_rate})
            self.critics.requires_grad_(False)
            with self._quickly(bool(features)):
                terms["adversarial"] = loss.adversarial * losses.generator_loss(cases)
        # Under Muon, Adam is left the few weights that face the output, which want smaller steps.
        rates = {"adam": 0.25, "muon": 1.0} if "muon" in self.optimisers else {"adam": 1.0}
        rates |= {"backbone": BACKBONE_SHARE} if "backbone" in self.optimisers else {}
        rates = {name: share * schedule.rate * pace for name, share in rates.items()}
        self._descend(torch.stack(list(terms.values())).sum(), self.network, rates)
        self.step += 1
        decay = min(schedule.average, self.step / (self.step + 9))
        with torch.no_grad():
            torch._foreach_lerp_(list(self.average.parameters()), list(self.network.parameters()), 1 - decay)
        return {name: value.detach() for name, value in (terms | report).items()}

    def _descend(self, loss: Tensor, module: nn.Module, rates: dict[str, float]) -> None:
        module.zero_grad()
        loss.backward()
        if distributed.is_initialized():
            gradients = [weight.grad for weight in module.parameters() if weight.grad is not None]
            flat = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
            distributed.all_reduce(flat)
            for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
                gradient.copy_(mean.view(gradient.shape))
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        for name, rate in rates.items():
            self.optimisers[name].param_groups[0]["lr"] = rate
            with self._quickly():  # for Muon's matrix products
                self.optimisers[name].step()

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "average": self.average, "critics": self.critics, **self.optimisers}

    def state(self) -> dict[str, Any]:
        return {"step": self.step} | {name: part.state_dict() for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

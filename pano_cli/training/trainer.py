"""One optimisation step, and the state that it changes."""

import copy
from typing import Any

import torch
from torch import distributed, nn

from pano_cli.training import losses
from pano_cli.training.losses import Batch
from pano_cli.training.muon import Muon
from pano_cli.training.networks import build_critic, build_network, inputs_in
from pano_cli.training.recipe import Recipe

WARM_UP_STEPS = 50
BACKBONE_SHARE = 0.15  # of the rate: larger steps undo what a pretrained network knows


class Trainer:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        torch.manual_seed(recipe.schedule.seed)  # also what makes every process start from the same weights
        self.recipe, self.device, self.step = recipe, device, 0
        self.network = build_network(recipe).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).requires_grad_(False).eval()
        self.critics = nn.ModuleDict({name: build_critic(recipe) for name in recipe.loss.critics}).to(device)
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

    def learn(self, batch: Batch) -> dict[str, float]:
        # So that a resumed run draws what an unbroken one would.
        torch.manual_seed(self.recipe.schedule.seed + self.step)
        batch = {key: value.to(self.device, non_blocking=True) for key, value in batch.items()}
        loss, schedule = self.recipe.loss, self.recipe.schedule
        progress = self.step / schedule.steps
        pace = min(1.0, (self.step + 1) / WARM_UP_STEPS, (1 - progress) / max(schedule.cooldown, 1e-9))
        inputs = [maps.contiguous(memory_format=torch.channels_last) for maps in inputs_in(batch).values()]
        with torch.autocast(self.device.type, torch.bfloat16, self.bf16):
            output = {name: value.float() for name, value in self.network(*inputs).items()}
        terms = losses.fidelity(output, batch, self.recipe)
        report = {}
        if self.critics and loss.adversarial and progress >= loss.adversarial_from:
            self.critics.requires_grad_(True)
            report["critic"] = losses.critic_loss(self.critics, output["completed"], batch, loss)
            self._descend(report["critic"], self.critics, {"critic": schedule.critic_rate})
            self.critics.requires_grad_(False)
            exposed = losses.generator_loss(self.critics, output["completed"], batch, loss)
            terms["adversarial"] = loss.adversarial * exposed
        # Under Muon, Adam is left the few weights that face the output, which want smaller steps.
        rates = {"adam": 0.25, "muon": 1.0} if "muon" in self.optimisers else {"adam": 1.0}
        rates |= {"backbone": BACKBONE_SHARE} if "backbone" in self.optimisers else {}
        rates = {name: share * schedule.rate * pace for name, share in rates.items()}
        self._descend(torch.stack(list(terms.values())).sum(), self.network, rates)
        self.step += 1
        decay = min(schedule.average, self.step / (self.step + 9))
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight.detach(), 1 - decay)
        return {name: value.item() for name, value in (terms | report).items()}

    def _descend(self, loss: torch.Tensor, module: nn.Module, rates: dict[str, float]) -> None:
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
            with torch.autocast(self.device.type, torch.bfloat16, self.bf16):  # for Muon's matrix products
                self.optimisers[name].step()

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "average": self.average, "critics": self.critics, **self.optimisers}

    def state(self) -> dict[str, Any]:
        return {"step": self.step} | {name: part.state_dict() for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

"""Checkpoints hold only tensors, numbers and text, and are read without running code from them."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch
from torch import nn

from pano_cli.atomic import write_atomically
from pano_cli.errors import PanoError
from pano_cli.training.networks import build_network
from pano_cli.training.recipe import Recipe

FORMAT_VERSION = 1


def save_checkpoint(path: Path, recipe: Recipe, state: dict[str, Any]) -> None:
    torch.save({"format_version": FORMAT_VERSION, "recipe": recipe.to_json(), **state}, stream := io.BytesIO())
    write_atomically(path, stream.getbuffer())


def load_checkpoint(path: Path) -> tuple[Recipe, dict[str, Any]]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["format_version"]
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError) as error:
        raise PanoError(f"{path} is not a pano checkpoint") from error
    if version != FORMAT_VERSION:
        raise PanoError(f"{path} has checkpoint format {version}, and this pano reads {FORMAT_VERSION}: upgrade pano")
    return Recipe.from_json(state["recipe"]), state


def averaged_network(recipe: Recipe, state: dict[str, Any]) -> nn.Module:
    network = build_network(recipe)
    network.load_state_dict(state["average"])
    return network.eval()

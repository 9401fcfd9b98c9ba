import json
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from pictures import error, load, panorama, photo, real, save
from safetensors.torch import save_file

from pano_cli.jobs.find.classes import GROUND, SKY
from pano_cli.jobs.find.scene import classify
from pano_cli.pixels.filters import smooth_fill
from pano_cli.runtime import Model
from pano_cli.training.cylinder import cylindrical
from pano_cli.training.examples import Examples
from pano_cli.training.losses import fidelity
from pano_cli.training.measures import kernel_distance
from pano_cli.training.muon import Muon
from pano_cli.training.networks import build_network
from pano_cli.training.panoramas import PanoramaCache
from pano_cli.training.recipe import load_recipe

QUICK = "--data data --quiet --device cpu --set schedule.batch=2"
SMALL = "--set data.width=128 --set data.height=64 --set network.widths=[8,8,8] --set loss.critic_width=4"
PAPERS = {
    "cylin-painting": f"{SMALL} --set network.dilations=[2]",
    "thesis": f"{SMALL} --set network.coarse_widths=[8,8,8] --set data.hole=20",
}


@pytest.fixture(autouse=True)
def data():
    Path("data").mkdir()
    for seed in range(3):
        save(f"data/{seed}.png", panorama(512, seed))


def weights(run, part="network"):
    return torch.cat([w.flatten() for w in torch.load(f"{run}/checkpoint.pt")[part].values()])


@pytest.mark.parametrize("recipe", ["outpaint", "outpaint-guided", "inpaint", *PAPERS])
def test_train_export_and_use(pano, recipe):
    pano(f"train {recipe} {QUICK} --set schedule.steps=2 --set loss.adversarial_from=0 {PAPERS.get(recipe, '')}")
    assert load(f"runs/{recipe}/samples.png").any()
    pano(f"export runs/{recipe} -o mine.onnx")
    save("photo.png", photo())
    job = "inpaint data/0.png --nadir 20" if recipe in ("inpaint", "thesis") else "outpaint photo.png"
    for options in (
        "-o shipped.png",
        "--model mine.onnx -o mine.png",
        "--model mine.onnx --generator-only -o plain.png",
    ):
        pano(f"{job} {options}")
    assert error(load("mine.png"), load("shipped.png")) > 0 and error(load("mine.png"), load("plain.png")) > 0


def test_the_scene_recipe_labels_a_folder_and_trains_on_it(pano):
    Path("one").mkdir()
    save("one/field-clean-nadir.png", real("sunrise"))
    line = "train scene --data one --quiet --set schedule.batch=4 --set schedule.steps=1"
    pano(line)
    labels = load(next(Path("runs/scene/labels").glob("*.labels.png")))[..., 2]
    assert (labels[:200] == SKY).mean() > 0.9 and (labels[320:] == GROUND).mean() > 0.9
    shutil.copytree("runs/scene/labels", "same/labels")
    pano(f"{line} -o same --from shipped --set schedule.rate=0")
    pano("export same -o same.onnx")
    ours, shipped = (classify(photo(), None, Model("scene", path)) for path in (Path("same.onnx"), None))
    np.testing.assert_allclose(ours, shipped, atol=1e-4)


def test_rendered_examples_come_with_a_sketch_that_is_nearer_the_truth_than_a_blur():
    plain = [f"data.{share}=0" for share in ("unsketched", "textures", "small_holes")]
    examples = Examples(load_recipe("inpaint", ["data.rendered=1", *plain]), Path("data"), Path("run"))
    list(examples.prepare(range(3), "cpu"))
    errors = []
    for example in map(examples.__getitem__, range(40)):
        truth, sketch = example["image"].transpose(1, 2, 0), example["lines"].transpose(1, 2, 0)
        if (held := sketch[..., 3] > 0.9).any():
            assert example["mask"][0][held].all()
            blur = smooth_fill(truth, example["mask"][0] == 0)
            errors.append([error(guess[held], truth[held]) for guess in (sketch[..., :3], blur)])
    sketched, blurred = np.mean(errors, 0)
    assert len(errors) > 10 and sketched < 0.8 * blurred


@pytest.fixture
def perceiver():
    """A VGG-16's first layers with random weights, under timm's names."""
    widths, weights = (3, 64, 64, 128, 128, 256, 256, 256, 512, 512), {}
    generator = torch.Generator().manual_seed(0)
    for place, (inputs, outputs) in zip((0, 2, 5, 7, 10, 12, 14, 17, 19), pairwise(widths), strict=True):
        kernels = torch.randn(outputs, inputs, 3, 3, generator=generator) * (2 / 9 / inputs) ** 0.5
        weights |= {f"features.{place}.weight": kernels, f"features.{place}.bias": torch.zeros(outputs)}
    Path("vgg").mkdir()
    save_file(weights, "vgg/model.safetensors")
    return """--set 'loss.perceiver="vgg"'"""


def test_the_inpainters_last_recipe_goes_on_from_the_shipped_weights_and_learns_from_echoes(pano, perceiver):
    line = f"train inpaint-finish --data data --quiet --from shipped {perceiver} --set schedule.batch=2"
    for echoes in (0, 1):
        pano(f"{line} --set schedule.steps=1 --set data.echoes={echoes} -o echoes{echoes}")
    assert 0 < (weights("echoes0") - weights("echoes1")).abs().max() < 0.01


def test_the_perceptual_loss_and_the_critic_of_features_each_steer_training(pano, perceiver):
    line = f"train inpaint-small {QUICK} {perceiver} --set schedule.steps=3 --set loss.adversarial_from=0"
    line += """ --set 'loss.critics=["features"]' --set loss.hinge=true"""
    for run, (perceptual, adversarial) in {"both": (1, 0.1), "no-critic": (1, 0), "fainter": (0.1, 0)}.items():
        pano(f"{line} -o {run} --set loss.perceptual={perceptual} --set loss.adversarial={adversarial}")
    assert not torch.equal(weights("both"), weights("no-critic"))
    assert not torch.equal(weights("fainter"), weights("no-critic"))
    assert 0 < json.loads(Path("no-critic/log.jsonl").read_text())["perceptual"] < 5


def test_muon_steps_each_weight_along_its_own_orthogonalised_gradient():
    torch.manual_seed(0)
    kernels = [torch.zeros(shape, requires_grad=True) for shape in [(6, 4, 3, 3)] * 2 + [(20, 5, 1, 1)]]
    for kernel, size in zip(kernels, (1, 1000, 1), strict=True):
        kernel.grad = size * torch.randn(kernel.shape)
    Muon(kernels, 1).step()
    for kernel in kernels:
        left, _, right = torch.linalg.svd(kernel.grad.flatten(1), full_matrices=False)
        assert torch.cosine_similarity(kernel.flatten(), -(left @ right).flatten(), 0) > 0.97
        assert kernel.square().mean().sqrt().item() == pytest.approx(0.2, rel=0.3)


def test_training_learns(pano):
    pano(f"train horizon {QUICK} --set schedule.batch=8 --set schedule.steps=150 --minutes 0")
    pano(f"train horizon {QUICK} --set schedule.batch=8 --set schedule.steps=150")
    log = [json.loads(line) for line in Path("runs/horizon/log.jsonl").read_text().splitlines()]
    assert log[0]["step"] == 1 and log[-1]["pitch"] < 0.8 * log[0]["pitch"]


def test_a_resumed_run_equals_an_unbroken_one(pano):
    line = f"train inpaint-small {QUICK} --set schedule.steps=3 --set loss.adversarial_from=0"
    pano(f"{line} -o whole")
    pano(f"{line} -o broken --minutes 0")
    assert not torch.equal(weights("whole"), weights("broken"))
    pano(f"{line} -o broken")
    torch.testing.assert_close(weights("whole"), weights("broken"))


@pytest.mark.parametrize("task", ["outpaint", "inpaint"])
def test_training_starts_from_the_shipped_weights(pano, task):
    pano(f"train {task} {QUICK} --from shipped --set schedule.steps=1 --set schedule.rate=0")
    pano(f"export runs/{task} -o same.onnx")
    line = f"eval --data data --task {task} --generator-only --features none --json"
    assert pano(f"{line} --model same.onnx").records == pano(line).records


def test_two_processes_equal_one_with_twice_the_batch(pano):
    line = f'train horizon {QUICK} --set schedule.steps=3 --set schedule.optimiser="adam"'
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run([*torchrun, "-m", "pano_cli", *line.split(), "-o", "two"], check=True)
    pano("", *line.split(), "-o", "one", "--set", "schedule.batch=4")
    pano("", *line.split(), "-o", "half")
    assert (weights("one") - weights("two")).abs().mean() < 0.1 * (weights("one") - weights("half")).abs().mean()


def test_loading_a_checkpoint_runs_no_code(refusal):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    torch.save({"format_version": 1, "recipe": Trap()}, "trap.pt")
    assert "not a pano checkpoint" in refusal("export trap.pt") and not Path("sprung").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("schedule.stepz=1", "stepz"),
        ("schedule.steps=-1", "cannot be"),
        ("data", "TOML"),
        ("network.blocks=[1]", "blocks"),
        ("network.attention_level=5", "levels"),
        ("schedule.betas=[0.9]", "two numbers"),
        ("network.roles=true", "outpaint task"),
        ("data.width=100", "multiple"),
    ],
)
def test_a_wrong_recipe_is_explained(refusal, change, cause):
    assert cause in refusal(f"train inpaint {QUICK} --set {change}")


def test_tripods_are_kept_out_of_the_loss():
    recipe = load_recipe("outpaint")
    examples = Examples(recipe, Path("data"), Path("run"))
    list(examples.prepare(range(3), "cpu"))
    batch = torch.utils.data.default_collate([examples[0]])
    wrong_below, wrong_above = batch["image"].clone(), batch["image"].clone()
    wrong_below[:, :, -25:] += 1
    wrong_above[:, :, :25] += 1
    losses = [fidelity({"completed": image}, batch, recipe)["completed"] for image in (wrong_below, wrong_above)]
    assert losses[0] == 0 < losses[1]


@pytest.mark.parametrize(
    "text",
    [
        "file,place\n0.png,a\n1.png,a",
        "\ufeffFile;Author;PLACE \r\n0.png;Me, myself;a\r\n\r\n1.png;;a\r\n",
        "My panoramas\t\n\t\nPlace\tFile\na\t0.png\na\t.\\1.png\n",
    ],
)
def test_credits_as_spreadsheets_save_them(text):
    Path("data/credits.csv").write_bytes(text.encode())
    shares = np.diff(PanoramaCache(Path("data"), Path("cache"), [64]).cumulative, prepend=0)
    assert shares[0] == pytest.approx(shares[1]) and shares[2] > 1.5 * shares[0]


@pytest.mark.parametrize(("text", "cause"), [("name,town\n0.png,a", "no header"), ("file,place\nx/0.png,a", "none of")])
def test_credits_that_cannot_be_used_say_why(refusal, text, cause):
    Path("data/credits.csv").write_text(text)
    assert cause in refusal(f"train inpaint {QUICK}")


def test_cylin_painting_has_its_published_size():
    assert sum(p.numel() for p in build_network(load_recipe("cylin-painting")).parameters()) == pytest.approx(
        3.457e6, rel=0.03
    )


def test_eval_reports_both_protocols(pano):
    records = pano("eval --data data --json --sheet sheet.png").records
    assert [record["task"] for record in records] == ["outpaint", "inpaint"]
    assert all(15 < record["psnr"] < 45 and np.isfinite(record["kernel_distance"]) for record in records)
    assert load("sheet.png").shape == (3 * 256 + 3 * 192, 3 * 512, 3)


@pytest.mark.parametrize(("task", "rows"), [("repair", 6 * 512), ("photo", 3 * 256)])
def test_eval_tells_the_pipeline_from_the_softer_generator(pano, task, rows):
    (whole,) = pano(f"eval --data data --task {task} --json --sheet sheet.png").records
    (smooth,) = pano(f"eval --data data --task {task} --json --generator-only").records
    assert 1.25 * smooth["detail"] < whole["detail"] < 1.6 and whole["distance"] < smooth["distance"]
    assert load("sheet.png").shape == (rows, 3 * 512, 3) and not whole.get("changed")


def test_kernel_distance_tells_distributions_apart():
    a, b = np.random.default_rng(0).normal(0, 0.1, (2, 200, 16))
    owners = np.arange(200) // 2
    assert abs(kernel_distance(a, b, owners)) < 1 and kernel_distance(a, b + 0.1, owners) > 40


def test_a_cylindrical_resnets_features_turn_with_the_panorama():
    flat = transformers.AutoModel.from_pretrained("microsoft/resnet-50").eval()
    image = torch.tensor(panorama(256)).permute(2, 0, 1)[None] / 255

    @torch.no_grad()
    def mismatch(network):
        features, turned = (network(x).last_hidden_state for x in (image, image.roll(96, 3)))
        return (features.roll(3, 3) - turned).abs().max() / features.abs().max()

    assert mismatch(cylindrical(flat)) < 1e-5 and mismatch(cylindrical(flat, embedding=True)) < 1e-5
    assert mismatch(flat) > 0.1


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "layer",
    [
        torch.nn.Conv2d(2, 2, 3, padding=2, dilation=2),
        torch.nn.Conv2d(2, 2, 4, padding="same"),
        torch.nn.AvgPool2d(3, 1, 1),
        torch.nn.MaxPool2d(3, 1, 1),
    ],
)
def test_a_cylindrical_layer_is_the_flat_one_on_an_endless_strip(layer):
    x = torch.randn(1, 2, 6, 10, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(cylindrical(layer)(x), layer(x.repeat(1, 1, 1, 3))[..., 10:20])

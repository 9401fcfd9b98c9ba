"""LaMa and MI-GAN, through stand-ins with their published signatures that fill a hole with a fine chequer."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from pictures import degrees_between, directions, error, load, panorama, photo, ray, save

CHEQUER = (np.indices((512, 512)) // 4).sum(0) % 2


def stand_in(kind):
    """Red and green are the chequer. Blue is the input's brightest, which shows that its scale is right."""
    lama = kind == "LaMa"
    number, output = (TensorProto.FLOAT, "output") if lama else (TensorProto.UINT8, "result")
    constants = {
        "pattern": np.stack([200 * CHEQUER, 200 - 200 * CHEQUER, 0 * CHEQUER])[None],
        "blue": np.reshape([0, 0, 1], (1, 3, 1, 1)),
        "scale": 255 if lama else 1,
        "hole_value": 1 if lama else 0,
    }
    steps = [
        helper.make_node("Cast", ["image"], ["given"], to=TensorProto.FLOAT),
        helper.make_node("Cast", ["mask"], ["marks"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["given", "scale"], ["levels"]),
        helper.make_node("ReduceMax", ["levels"], ["brightest"]),
        helper.make_node("Mul", ["brightest", "blue"], ["tint"]),
        helper.make_node("Add", ["pattern", "tint"], ["made"]),
        helper.make_node("Equal", ["marks", "hole_value"], ["hole"]),
        helper.make_node("Where", ["hole", "made", "levels"], ["filled"]),
        helper.make_node("Cast", ["filled"], [output], to=number),
    ]
    sides = [512, 512] if lama else ["height", "width"]
    image, mask, made = (
        helper.make_tensor_value_info(name, number, ["batch", channels, *sides])
        for name, channels in (("image", 3), ("mask", 1), (output, 3))
    )
    weights = [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()]
    graph = helper.make_graph(steps, kind, [image, mask], [made], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "other.onnx")


@pytest.mark.parametrize("kind", ["LaMa", "MI-GAN"])
def test_their_own_pixels_are_kept_where_the_hole_fits(pano, kind):
    stand_in(kind)
    (hole := np.zeros((320, 384), bool))[100:220, 130:250] = True
    save("mask.png", hole)
    before = save("in.png", photo(384, 320).clip(0, 180))
    pano("inpaint in.png --mask mask.png --model other.onnx -o out.png")
    result = load("out.png")
    red, green, blue = result[hole].astype(int).T
    assert np.array_equal(result[~hole], before[~hole])
    assert set(red) == {0, 200} and (red + green == 200).all() and (blue == 180).all()


def test_a_wide_hole_goes_to_the_users_model_too(pano):
    stand_in("LaMa")
    save("in.png", panorama(1024).clip(0, 180))
    pano("inpaint in.png --zenith 60 --model other.onnx -o out.png")
    middle = load("out.png")[degrees_between(directions(1024), ray(0, 90)) < 50]
    assert error(middle.mean(0), np.array([100, 100, 180])) < 15 and middle[:, 0].std() > 40


def test_they_only_repair(refusal):
    stand_in("LaMa")
    save("in.png", photo())
    assert "for inpaint, not for outpaint" in refusal("outpaint in.png --model other.onnx")

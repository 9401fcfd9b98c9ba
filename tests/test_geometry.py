"""Seeded properties of the projections and the resampler."""

import numpy as np
import pytest
from pictures import degrees_between, directions, ray

from pano_cli.sphere import atlases
from pano_cli.sphere.charts import Cylinder, EquiAngular, Equirect, Fisheye, Perspective, Stereographic
from pano_cli.sphere.resample import reproject
from pano_cli.sphere.rotation import Aim


def random_chart(rng, kind):
    aim = Aim(rng.uniform(-180, 180), rng.uniform(-90, 90), rng.uniform(-180, 180))
    width, height = map(int, rng.integers(150, 700, 2))
    if kind is Equirect:
        return Equirect(width, height, rng.random(), rng.uniform(0, 0.4), rng.uniform(0.1, 1), 0.5, aim=aim)
    if kind is EquiAngular:
        return EquiAngular(width, height, 92, 1.01, rng.uniform(-1, 1), aim=aim)
    return kind(width, min(width, height), rng.uniform(20, {Perspective: 120, Fisheye: 220}.get(kind, 300)), aim=aim)


KINDS = [Equirect, Cylinder, Perspective, EquiAngular, Stereographic, Fisheye]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_a_pixel_is_found_where_its_ray_points(kind, seed):
    chart = random_chart(rng := np.random.default_rng(seed), kind)
    x, y = rng.uniform(0, chart.width - 1, 200), rng.uniform(0, chart.height - 1, 200)
    np.testing.assert_allclose(chart.locate(chart.rays(x, y)), (x, y), atol=1e-6)


@pytest.mark.parametrize("source_kind", KINDS)
@pytest.mark.parametrize("seed", range(10))
def test_coarse_maps_are_as_good_as_exact_ones(source_kind, seed):
    rng = np.random.default_rng(seed)
    source, target = random_chart(rng, source_kind), random_chart(rng, KINDS[seed % 6])
    x, y = np.meshgrid(np.arange(source.width), np.arange(source.height))
    found = reproject(np.dstack([x, y, x * 0 + 1]).astype(np.float32), source, target, "linear", antialias=False)
    x, y = source.locate(target.grid().astype(float))
    inside = (x > 0) & (x < source.width - 1) & (y > 0) & (y < source.height - 1)
    outside = (x < -1) | (x > source.width) | (y < -1) | (y > source.height)
    np.testing.assert_allclose(found[inside], np.stack([x, y, x * 0 + 1], -1)[inside], atol=0.06)
    assert not found[outside].any()


@pytest.mark.parametrize("seed", range(20))
def test_turns_compose_and_undo(seed):
    rng = np.random.default_rng(seed)
    a, b = (
        Aim(rng.uniform(-180, 180), rng.choice([90, -90, rng.uniform(-90, 90)]), rng.uniform(-180, 180)) for _ in "ab"
    )
    np.testing.assert_allclose(a.forward, ray(a.yaw, a.pitch), atol=1e-12)
    np.testing.assert_allclose(a.then(b).then(b.inverse()).matrix, a.matrix, atol=1e-7)


@pytest.mark.parametrize(("level", "fov"), [(0, 95.8), (1, 57.9), (2, 32.9)])
def test_tangent_images_are_eders_and_cover_the_sphere(level, fov):
    charts = atlases.tangent(level, 16).charts
    assert len(charts) == 20 * 4**level
    assert charts[0].fov == pytest.approx(fov, abs=0.1)
    nearest = degrees_between(directions(64)[:, :, None], np.array([chart.aim.forward for chart in charts])).min(2)
    assert nearest.max() < 0.8 * fov / 2

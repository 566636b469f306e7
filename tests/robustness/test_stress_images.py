"""Images as arrays and as files."""

import contextlib
import io
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy import ndimage

import suffice
from suffice._base._source import Source
from suffice.robustness._catalogue.select import CATALOGUE
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._dataset import load_dataset
from suffice.study._redact import redacted_report

Y = np.arange(40) % 2
IMAGES = np.random.default_rng(0).integers(0, 200, (40, 12, 16, 3), np.uint8)
IMAGES[Y == 1, :, :, 0] += 55


def is_red(images):
    return np.array([int(np.asarray(image)[..., 0].mean() > np.asarray(image)[..., 1].mean() + 25) for image in images])


@pytest.fixture
def folder(tmp_path):
    """Of mixed sizes, in subfolders that are named after the labels."""
    for row, (image, label) in enumerate(zip(IMAGES, Y, strict=True)):
        (tmp_path / f"photos/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[: 12 - row % 3]).save(tmp_path / f"photos/{label}/{row:02}.png")
    return tmp_path / "photos"


def run(name, images, severity):
    clean = load_dataset(Source(images), DatasetColumns(target=None)).clean
    return CATALOGUE[name].apply(clean, severity, np.random.default_rng(0)).sample.images


def test_either_channel_order_gives_the_same_curves():
    def first(images):
        assert (images.shape[1:], images.dtype) == ((3, 12, 16), np.uint8)
        return is_red(images.transpose(0, 2, 3, 1))

    ours = suffice.stress({"m": first}, IMAGES.transpose(0, 3, 1, 2), target=Y)
    assert ours.curves == suffice.stress({"m": is_red}, IMAGES, target=Y).curves
    assert (ours.accuracy, ours.worst_drop > 0.3) == (1, True)
    assert "channels-first" in {finding.code for finding in ours.findings}


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if entry.family == "image"])
def test_bytes_and_floats_are_perturbed_alike(name):
    severity = CATALOGUE[name].severities[-1]
    unit = (IMAGES / 255).astype(np.float32)
    assert np.abs(run(name, IMAGES, severity) - 255 * run(name, unit, severity)).mean() < 0.5


def test_severities_against_independent_answers():
    grey = np.full((4, 50, 50), 0.25)
    grey[0, 0, :2] = 0, 1
    assert run("shot-noise", grey, 0.1)[1:].std() == pytest.approx(0.1 * 0.25**0.5, rel=0.05)
    assert run("contrast", IMAGES, 0.75)[0].std() == pytest.approx(IMAGES[0].std() / 4, rel=1e-4)
    blocks = IMAGES.reshape(40, 3, 4, 4, 4, 3).mean(axis=(2, 4))
    assert np.allclose(run("pixelation", IMAGES, 0.75)[:, ::4, ::4], blocks)
    Image.fromarray(IMAGES[0]).save(stream := io.BytesIO(), "JPEG", quality=20)
    white = np.concatenate([IMAGES, np.full_like(IMAGES[:1], 255)])
    assert np.allclose(run("jpeg", white, 0.8)[0], np.asarray(Image.open(stream)))
    point = np.zeros((8, 101, 101))
    point[:, 50, 50] = 1
    distances = ndimage.distance_transform_edt(point[0] == 0)
    # The root mean square distance is r / sqrt(2) in a disc, and l / sqrt(12) along a line.
    for name, spread in (("defocus", 20.2 / 2**0.5), ("motion-blur", 20.2 / 12**0.5)):
        assert np.sqrt((run(name, point, 0.2) * distances**2).sum(axis=(1, 2))) == pytest.approx([spread] * 8, rel=0.04)


def test_a_folder_is_read_a_batch_at_a_time_and_the_report_shows_it(folder):
    sizes = []
    result = suffice.stress(lambda images: sizes.append(len(images)) or is_red(images), folder, severities=0.4)
    assert (result.accuracy, result.worst_drop > 0.2, max(sizes), result.outcomes["id"][0]) == (1, True, 16, "0/00.png")
    assert result.to_html().count('<img src="data:image/png;base64,') == 13
    assert not redacted_report(result)[1].sections


def test_a_folder_a_column_of_paths_and_a_list_give_the_same(folder):
    paths, labels = sorted(folder.glob("*/*.png")), np.sort(Y)
    table = pl.DataFrame(
        {"n": range(40), "file": [str(path.relative_to(folder.parent)) for path in paths], "y": labels}
    )
    table.write_csv(folder.parent / "t.csv")
    forms = [
        (folder, None),
        (folder.parent / "t.csv", "y"),
        (paths, labels),
        ([Image.open(path).copy() for path in paths], labels),
    ]
    curves = {
        suffice.stress(is_red, table, target=target, perturbations="impulse-noise=0.5").curves
        for table, target in forms
    }
    assert len(curves) == 1


def test_keeping_only_the_top_of_many_scores_changes_no_figure(folder):
    def wide(images):
        return np.eye(100)[is_red(images)] * 0.9 + 0.001

    top, whole = (suffice.stress(wide, folder, perturbations="contrast", metric=name) for name in (None, "acc,brier"))
    assert (top.conditions, top.outcomes["confidence"][0]) == (whole.conditions, 0.901)


def test_a_users_perturbation_of_files_may_change_the_target(folder):
    def swapped(images, target):
        return [Image.fromarray(np.asarray(image)[..., [1, 0, 2]]) for image in images], [0] * len(target)

    assert suffice.stress(is_red, folder, perturbations=[(swapped, "contrast=0.01")]).worst_score == 1
    assert suffice.stress(is_red, folder, perturbations=lambda images: swapped(images, [])[0]).worst_score == 0.5


@pytest.mark.parametrize("kept", [0, 200])
def test_a_damaged_image_is_named_and_is_no_failure_of_the_model(folder, kept):
    (folder / "1/39.png").write_bytes((folder / "1/39.png").read_bytes()[:kept])
    with pytest.raises(suffice.InputError, match=r"39\.png"):
        suffice.stress(is_red, folder)


def test_images_written_and_read_back_give_the_same_result(folder):
    options, rows = {"perturbations": "contrast,image-noise=0.3"}, folder.parent / "rows.csv"
    suffice.stress("none", folder, export=rows, **options)
    table = pl.read_csv(rows)
    table.with_columns(prediction=is_red(Image.open(folder.parent / path) for path in table["image"])).write_csv(rows)
    assert suffice.stress(rows, folder, **options).curves == suffice.stress({"rows": is_red}, folder, **options).curves


def test_a_torch_module_gets_scaled_tensors_in_evaluation_mode(folder, monkeypatch):
    class Tensor(np.ndarray):
        cpu = double = numpy = lambda self: self

    class Module:
        __module__, training = "torch.nn.modules.module", True

        def modules(self):
            return [self]

        def parameters(self):
            return []

        def eval(self):
            self.training = False

        def __call__(self, batch):
            assert (self.training, batch.shape[1], batch.max() <= 1) == (False, 3, True)
            redness = (batch[:, 0] - batch[:, 1]).mean(axis=(1, 2)) - 0.1
            return np.column_stack([-redness, redness, redness * 0 - 9]).view(Tensor)

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(no_grad=contextlib.nullcontext, tensor=np.array))
    result = suffice.stress(module := Module(), folder, metric="log-loss", perturbations="contrast")
    assert (result.accuracy, module.training) == (1, True)


def test_a_file_of_weights_gets_the_advice_to_load_it_in_python(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "net.pt", "w") as archive:
        archive.writestr("net/data.pkl", b"")
    with pytest.raises(suffice.InputError, match="load it in a Python file"):
        suffice.stress(tmp_path / "net.pt", folder)

"""One validation FID, features included: torchmetrics against ours."""

import argparse

from torchmetrics.image.fid import FrechetInceptionDistance

from benchmarks.stock_trial import TorchvisionFeatures, as_planes, update_in_batches
from benchmarks.timing import median_seconds, print_rows
from model import pretrained
from model.data.loading import load_dataset
from model.data.source import DataSource
from model.metrics.distances import frechet_distance
from model.metrics.inception import InceptionFeatures
from model.training.precision import best_device, full_precision


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="demo")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    data, device = load_dataset(DataSource(options.data), 64), best_device()
    real, generated = data.reference_photos, data.validation.sketches
    inception = InceptionFeatures(pretrained.weights_file(pretrained.INCEPTION), device)
    real_features, values = inception(real), {}
    stock = FrechetInceptionDistance(TorchvisionFeatures()).to(device)

    def torchmetrics(keep_real: bool) -> None:
        stock.reset_real_features = not keep_real
        stock.reset()
        with full_precision():
            if not keep_real:
                update_in_batches(stock, as_planes(real), real=True)
            update_in_batches(stock, as_planes(generated), real=False)
        values["torchmetrics_fid"] = float(stock.compute())

    def ours() -> None:
        values["ours_fid"] = frechet_distance(inception(generated), real_features)

    runs = {
        "torchmetrics_s": lambda: torchmetrics(False),
        "keeping_real_s": lambda: torchmetrics(True),
        "ours_s": ours,
    }
    seconds = median_seconds(runs, 3)
    print_rows(
        [seconds | {"speedup": seconds["torchmetrics_s"] / seconds["ours_s"]} | values],
        options.json,
    )


if __name__ == "__main__":
    main()

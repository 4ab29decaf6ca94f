"""Fused test rank-1 of a study of variants by other judges, to show how much the judge decides."""

import argparse
import statistics

import torch

from benchmarks.timing import print_rows
from hpo.record.study import DEFAULT_STORAGE, open_study
from hpo.record.trial import ranked
from hpo.results.trained import load_generators
from model import pretrained
from model.data.dataset import read_splits
from model.data.pairing import number_people
from model.recognition.matching import Lineup
from model.recognition.recogniser import Recognisers, pretrained_recogniser
from model.recognition.settings import JudgeSettings
from trainables import files

JUDGES = {
    "ResNet-34, stage 2": JudgeSettings(stage=2),
    "ResNet-34, last": JudgeSettings(stage="last"),
    "DINOv2, block 7": JudgeSettings("vit_small_patch14_dinov2.lvd142m", stage=7, size=112),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--storage", default=DEFAULT_STORAGE)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    study, rows = open_study(options.name, options.storage), []
    test = read_splits(study.storage.cached(files.TEST_IMAGES))["test"]
    images = test.sketches[: test.pair_count], test.photos, number_people(test.photo_names)
    for name, settings in JUDGES.items():
        judge = pretrained_recogniser(settings, test.photos.shape[1], pretrained.weights_file)
        lineup = Lineup(*images, Recognisers(judge, torch.device("cpu")))
        rows.append({"judge": name, "No synthesis": lineup.curves(None)["fused"][0]})
        for label in study.config.variants:
            models = [load_generators(study, t) for t in ranked(study.trials) if t.label == label]
            rows[-1][label] = statistics.fmean(lineup.curves(m)["fused"][0] for m in models)
    print_rows(rows, options.json)


if __name__ == "__main__":
    main()

"""What a worker loads once and keeps from trial to trial: images, real features, networks."""

import functools
import os
from pathlib import Path

import numpy as np
import torch
from torch import nn

from infra.storage import open_storage
from model import pretrained, tensor_file
from model.data.dataset import read_splits
from model.data.pairing import number_people
from model.inference.translation import translate_pixels
from model.method import Method
from model.metrics.distances import frechet_distance
from model.metrics.evaluation import PAIRED_SCORES, Evaluator
from model.recognition.matching import Curves, Lineup, rank_scores
from model.recognition.recogniser import Recogniser, Recognisers, pretrained_recogniser
from model.recognition.settings import RecogniserSettings
from model.training.perceptual import PerceptualDistance
from model.training.trainer import Trainer
from trainables import files
from trainables.devices import trial_device
from trainables.inputs import StudyInputs

SMALLEST_GALLERY = 100


class Workbench:
    def __init__(self, inputs: StudyInputs) -> None:
        if inputs.s3_endpoint:
            os.environ.setdefault("AWS_ENDPOINT_URL", inputs.s3_endpoint)
        torch.set_num_threads(inputs.threads)
        self.inputs = inputs
        self.device = trial_device(inputs.on_gpu)
        self.root = open_storage(inputs.root, inputs.patience_seconds)
        self.study = self.root.child(inputs.study)
        splits = read_splits(self.study.cached(files.IMAGES))
        self.train, self.validation = splits["train"], splits["validation"]
        stored, _ = tensor_file.read("features", self.study.cached(files.REAL_FEATURES))
        self.real_features = stored["photos"]
        self.evaluator = Evaluator(inputs.fid_weights, self.device, self.weights)

    def weights(self, name: str) -> Path:
        return self.root.cached(self.inputs.weights[name])

    @functools.cached_property
    def perceptual_distance(self) -> PerceptualDistance:
        return PerceptualDistance(self.weights(pretrained.RESNET18), self.device)

    @functools.cached_property
    def recogniser(self) -> Recogniser:
        assert self.inputs.recognition
        return self._pretrained(self.inputs.recognition.recogniser)

    @functools.cached_property
    def judge(self) -> Recognisers:
        assert self.inputs.recognition
        return Recognisers(self._pretrained(self.inputs.recognition.judge), self.device)

    @functools.cached_property
    def lineup(self) -> Lineup:
        """So few validation photos would make matching easy, so training photos join them."""
        validation, train = self.validation, self.train
        size = max(len(validation.photos), SMALLEST_GALLERY)
        photos = np.concatenate([validation.photos, train.photos[:size]])[:size]
        people = number_people([*validation.photo_names, *train.photo_names][:size])
        return Lineup(validation.sketches[: validation.pair_count], photos, people, self.judge)

    def new_trainer(self, config: Method) -> Trainer:
        trainer = Trainer(
            config,
            self.train.sketches,
            self.train.photos,
            self.device,
            self.perceptual_distance if config.uses_perceptual_distance else None,
            recogniser=self.recogniser if config.uses_recognisers else None,
            people=number_people(self.train.photo_names),
        )
        if self.inputs.init:
            trainer.start_from(self.root.cached(self.inputs.init))
        return trainer

    def validate(self, generators: nn.ModuleDict) -> tuple[dict[str, float], Curves, np.ndarray]:
        """The scores, the CMC curves, and the generated photos that earned them."""
        validation, objective = self.validation, self.inputs.objective
        photos = translate_pixels(generators["sketch_to_photo"], validation.sketches)
        scores = {"fid": frechet_distance(self.evaluator.features(photos), self.real_features)}
        if objective in PAIRED_SCORES:
            pairs = photos[: validation.pair_count], validation.photos[: validation.pair_count]
            scores[objective] = self.evaluator.against_partners(objective, *pairs)
        curves = self.lineup.curves(generators) if self.inputs.recognition else {}
        return scores | rank_scores(curves), curves, photos

    def _pretrained(self, settings: RecogniserSettings) -> Recogniser:
        return pretrained_recogniser(settings, self.train.photos.shape[1], self.weights)


_kept: list[Workbench] = []


def workbench_for(inputs: StudyInputs) -> Workbench:
    if not _kept or _kept[0].inputs != inputs:
        _kept.clear()
        _kept.append(Workbench(inputs))
    return _kept[0]

"""What a worker loads once and keeps from trial to trial: images, real features, networks."""

import functools
import os
from pathlib import Path

import numpy as np
import torch
from torch import nn

from infra.storage import open_storage
from infra.storage.checksums import checked_copy
from model import pretrained
from model.data.dataset import people_numbers, read_splits
from model.domains import given_and_wanted
from model.inference.translation import generator_for, translate_pixels
from model.method import Method
from model.metrics.evaluator import Evaluator
from model.recognition.matching import Curves, Lineup, rank_scores
from model.recognition.recogniser import Recogniser, Recognisers, pretrained_recogniser
from model.recognition.settings import RecogniserSettings
from model.training.perceptual import PerceptualFeatures
from model.training.trainer import Trainer
from trainables import files
from trainables.devices import trial_device
from trainables.inputs import StudyInputs
from trainables.validation import Validation, read_real_features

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
        self.validation_inputs, wanted = given_and_wanted(
            inputs.direction, self.validation.sketches, self.validation.photos
        )
        self.evaluator = Evaluator(inputs.fid_weights, self.device, self.weights)
        real_features = read_real_features(self.study.cached(files.REAL_FEATURES))
        self.scorer = Validation(
            self.evaluator, real_features, wanted[: self.validation.pair_count]
        )
        self.image_size = wanted.shape[2], wanted.shape[1]

    def weights(self, name: str) -> Path:
        return checked_copy(self.root, self.inputs.weights[name])

    @functools.cached_property
    def perceptual_features(self) -> PerceptualFeatures:
        return PerceptualFeatures(self.weights(pretrained.RESNET18), self.device)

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
        people = people_numbers(validation, train)[:size]
        return Lineup(validation.sketches[: validation.pair_count], photos, people, self.judge)

    def new_trainer(self, config: Method) -> Trainer:
        trainer = Trainer(
            config,
            self.train.sketches,
            self.train.photos,
            self.device,
            self.perceptual_features if config.uses_perceptual_features else None,
            recogniser=self.recogniser if config.uses_recognisers else None,
            people=people_numbers(self.train),
        )
        if self.inputs.init:
            trainer.start_from(self.root.cached(self.inputs.init))
        return trainer

    def validate(self, generators: nn.ModuleDict) -> tuple[dict[str, float], Curves, np.ndarray]:
        """The scores, the CMC curves, and the generated images that earned them."""
        generated = self.translate(generators)
        curves = self.lineup.curves(generators) if self.inputs.recognition else {}
        scores = self.scorer.scores(generated, self.inputs.objective)
        return scores | rank_scores(curves), curves, generated

    def translate(self, generators: nn.ModuleDict) -> np.ndarray:
        generator = generator_for(generators, self.inputs.direction)
        return translate_pixels(generator, self.validation_inputs)

    def paired_scores(self, generated: np.ndarray) -> dict[str, float]:
        """Too slow for every epoch, so they are for a trial's best. Unpaired data has none."""
        if not self.validation.pair_count:
            return {}
        return {"lpips": self.scorer.lpips(generated), "ssim": self.scorer.ssim(generated)}

    def _pretrained(self, settings: RecogniserSettings) -> Recogniser:
        return pretrained_recogniser(settings, self.image_size, self.weights)


_kept: list[Workbench] = []


def workbench_for(inputs: StudyInputs) -> Workbench:
    if not _kept or _kept[0].inputs != inputs:
        _kept.clear()
        _kept.append(Workbench(inputs))
    return _kept[0]

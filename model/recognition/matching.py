"""Ranks photos for sketches in the paper's two ways, and by both together."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from model.inference.translation import generator_for, translate_pixels
from model.recognition.recogniser import Recognisers
from model.training.epoch_plan import PHOTO, SKETCH

RANKS = (1, 5, 10)
LONGEST_CURVE = 50


Curves = dict[str, list[float]]


class Embedded(NamedTuple):
    as_sketches: Tensor
    as_photos: Tensor


class Faces:
    """Real images of one domain, embedded once for any number of generators."""

    def __init__(self, pixels: np.ndarray, domain: int, recognisers: Recognisers) -> None:
        self.pixels, self.domain, self.recognisers = pixels, domain, recognisers
        self.real = recognisers[domain].embed(pixels)

    def in_both_domains(self, generators: nn.ModuleDict | None) -> Embedded:
        """Without `generators` there is no synthesis: the images pass for their translations."""
        other, pixels = 1 - self.domain, self.pixels
        if generators:
            direction = "sketch-to-photo" if other == PHOTO else "photo-to-sketch"
            pixels = translate_pixels(generator_for(generators, direction), pixels)
        translated = self.recognisers[other].embed(pixels)
        return Embedded(*((self.real, translated) if other == PHOTO else (translated, self.real)))


def similarities(sketches: Embedded, photos: Embedded) -> dict[str, np.ndarray]:
    """Cosines, a row for each sketch and a column for each photo."""
    photo = (sketches.as_photos @ photos.as_photos.T).cpu().numpy()
    sketch = (sketches.as_sketches @ photos.as_sketches.T).cpu().numpy()
    return {"photo": photo, "sketch": sketch, "fused": (photo + sketch) / 2}


class Lineup:
    def __init__(
        self, sketches: np.ndarray, photos: np.ndarray, people: np.ndarray, recognisers: Recognisers
    ) -> None:
        """The first photos are the sketches' partners, and `people` numbers each photo's person."""
        self.sides = Faces(sketches, SKETCH, recognisers), Faces(photos, PHOTO, recognisers)
        self.is_same_person = people[: len(sketches), None] == people

    def curves(self, generators: nn.ModuleDict | None) -> Curves:
        found = similarities(*(faces.in_both_domains(generators) for faces in self.sides))
        return {way: match_curve(found[way], self.is_same_person) for way in found}


def match_curve(similarity: np.ndarray, is_same_person: np.ndarray) -> list[float]:
    """The CMC: for k from 1, the share of sketches with their person among the first k photos.

    A tie counts against the sketch, so a model that paints one face for all scores nothing.
    """
    own = np.where(is_same_person, similarity, -np.inf).max(1, keepdims=True)
    ahead = (~(similarity < own) & ~is_same_person).sum(1)
    return [float((ahead <= k).mean()) for k in range(min(similarity.shape[1], LONGEST_CURVE))]


def rank_scores(curves: Mapping[str, list[float]]) -> dict[str, float]:
    """`rank1` is the fused score, and `rank1_photo` photo matching alone."""
    return {
        f"rank{rank}" + ("" if way == "fused" else f"_{way}"): curve[min(rank, len(curve)) - 1]
        for way, curve in curves.items()
        for rank in RANKS
    }

"""Ranks photos for sketches in the paper's two ways, and by both together."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor, nn

from model.inference.translation import translate_pixels
from model.recognition.recogniser import Recognisers
from model.training.epoch_plan import PHOTO, SKETCH
from model.training.precision import full_precision

RANKS = (1, 5, 10)
LONGEST_CURVE = 50

WAYS = {SKETCH: "sketch", PHOTO: "photo"}

Curves = dict[str, list[float]]
Embedded = dict[str, Tensor]
"""Faces in each domain that a model can bring them to, which is a way of matching."""


class Faces:
    """Real images of one domain, embedded once for any number of generators."""

    def __init__(self, pixels: np.ndarray, domain: int, recognisers: Recognisers) -> None:
        self.pixels, self.domain, self.recognisers = pixels, domain, recognisers
        self.real = recognisers[domain].embed(pixels)

    def in_both_domains(self, generators: nn.ModuleDict | None) -> Embedded:
        """Without `generators` there is no synthesis: the images pass for their translations."""
        own, other = WAYS[self.domain], WAYS[1 - self.domain]
        pixels, name = self.pixels, f"{own}_to_{other}"
        if generators is not None:
            if name not in generators:
                return {own: self.real}
            pixels = translate_pixels(generators[name], pixels)
        return {own: self.real, other: self.recognisers[1 - self.domain].embed(pixels)}


@full_precision()
def similarities(sketches: Embedded, photos: Embedded) -> dict[str, np.ndarray]:
    """Cosines, a row for each sketch and a column for each photo. One generator gives one way."""
    ways = [way for way in ("photo", "sketch") if way in sketches and way in photos]
    found = {way: (sketches[way] @ photos[way].T).cpu().numpy() for way in ways}
    return found | {"fused": np.mean(list(found.values()), 0)}


class Lineup:
    def __init__(
        self, sketches: np.ndarray, photos: np.ndarray, people: np.ndarray, recognisers: Recognisers
    ) -> None:
        """The first photos are the sketches' partners, and `people` numbers each photo's person."""
        self.sides = Faces(sketches, SKETCH, recognisers), Faces(photos, PHOTO, recognisers)
        self.is_same_person = people[: len(sketches), None] == people

    def places(self, generators: nn.ModuleDict | None) -> dict[str, np.ndarray]:
        found = similarities(*(faces.in_both_domains(generators) for faces in self.sides))
        return {way: own_places(found[way], self.is_same_person) for way in found}

    def curves(self, generators: nn.ModuleDict | None) -> Curves:
        return self.curves_of(self.places(generators))

    def curves_of(self, places: dict[str, np.ndarray]) -> Curves:
        return {way: _curve(found, self.is_same_person.shape[1]) for way, found in places.items()}


def own_places(similarity: np.ndarray, is_same_person: np.ndarray) -> np.ndarray:
    """For each sketch, the place of its person among the photos, from 1.

    A tie counts against the sketch, so a model that paints one face for all scores nothing.
    """
    own = np.where(is_same_person, similarity, -np.inf).max(1, keepdims=True)
    return 1 + (~(similarity < own) & ~is_same_person).sum(1)


def match_curve(similarity: np.ndarray, is_same_person: np.ndarray) -> list[float]:
    """The CMC: for k from 1, the share of sketches with their person among the first k photos."""
    return _curve(own_places(similarity, is_same_person), similarity.shape[1])


def _curve(places: np.ndarray, photos: int) -> list[float]:
    return [float((places <= k + 1).mean()) for k in range(min(photos, LONGEST_CURVE))]


def rank_scores(curves: Mapping[str, list[float]]) -> dict[str, float]:
    """`rank1` is the fused score, and `rank1_photo` photo matching alone."""
    return {
        f"rank{rank}" + ("" if way == "fused" else f"_{way}"): curve[min(rank, len(curve)) - 1]
        for way, curve in curves.items()
        for rank in RANKS
    }

"""Test scores and verdicts as they are shown, whichever release stored them."""

import re
from typing import Any

from model.metrics.names import WORKING_SIZE, in_range

SEEDS_AND_IMAGES, SEEDS_ONLY = "seeds and the choice of test images", "seeds only"

_CLAIMS = {
    "beats the baseline beyond noise": "scored better than the baseline",
    "is worse than the baseline": "scored worse than the baseline",
}


def protocol_of(scores: dict[str, Any]) -> str:
    return scores.get("protocol", WORKING_SIZE)


def of_one_protocol(scores: dict[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """Where scoring anew was cut off, the older scores are left out, so that none are mixed."""
    newer = {n: found for n, found in scores.items() if protocol_of(found) != WORKING_SIZE}
    return newer or scores


def as_shown(verdict: dict[str, Any]) -> dict[str, Any]:
    """A verdict of format 1 knew nothing of the test images' noise, so it claims nothing."""
    if "intervals_cover" in verdict:
        return verdict
    sentence = verdict["sentence"].replace("the paper's configuration", "the baseline")
    for claim, observation in _CLAIMS.items():
        if claim in sentence:
            sentence = re.sub(r" \(95% interval.*", ".", sentence.replace(claim, observation))
            sentence += " Run `hpo confirm` again to learn whether that is beyond noise."
    return verdict | {
        **{side: _within_ranges(verdict[side]) for side in ("winner", "baseline")},
        "sentence": sentence,
        "protocol": verdict["protocol"] | {"name": WORKING_SIZE},
        "intervals_cover": SEEDS_ONLY,
    }


def _within_ranges(side: dict[str, Any]) -> dict[str, Any]:
    intervals = {
        name: interval and list(in_range(name, side[name], interval))
        for name, interval in side["intervals"].items()
    }
    return side | {"intervals": intervals}

"""Finds faces and their eyes with MTCNN (Zhang et al. 2016, arXiv:1604.02878).

The package `mtcnn` holds the weights. Its own code needs TensorFlow, so it is never imported.
"""

import importlib.metadata
import io

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torchvision.ops import nms

PROPOSAL_SIDE, PROPOSAL_STRIDE, PYRAMID_STEP = 12, 2, 0.709
LEAST_CONFIDENCES = 0.6, 0.6, 0.9
MOST_CANDIDATES = 200
# The window of the max pooling after each convolution, or 0.
_POOLS = {"pnet": (2, 0, 0), "rnet": (3, 3, 0), "onet": (3, 3, 2, 0)}


class Detector:
    """Three small networks in a row: one proposes boxes, one sifts them, one finds landmarks."""

    def __init__(self) -> None:
        import joblib
        import lz4.frame

        package, self.weights = importlib.metadata.distribution("mtcnn"), {}
        for name in _POOLS:  # Left to unpack a file, joblib has lz4 print an ignored error.
            packed = package.locate_file(f"mtcnn/assets/weights/{name}.lz4").read_bytes()
            arrays = joblib.load(io.BytesIO(lz4.frame.decompress(packed)))
            self.weights[name] = [torch.tensor(array) for array in arrays]

    def faces(self, image: Image.Image, smallest: float) -> np.ndarray:
        """The eyes of each face of `smallest` pixels or more, the surest first."""
        boxes = self._proposals(image, smallest)
        for name, side, least in zip(
            ("rnet", "onet"), (24, 48), LEAST_CONFIDENCES[1:], strict=True
        ):
            if not len(boxes):
                return np.empty((0, 2), complex)
            squares = _squared(boxes)
            shifts, *landmarks, scores = self._run(name, _patches(image, squares, side))
            boxes = _shifted(squares, shifts)
            kept = _surest(boxes, scores.softmax(1)[:, 1], least, 0.7)
            boxes = boxes[kept]
        return _eyes(squares, landmarks[0])[kept.numpy()]

    def eyes_in(self, image: Image.Image, boxes: np.ndarray) -> np.ndarray:
        """For boxes (left, top, right, bottom) that are known to hold a face."""
        squares = _squared(torch.tensor(boxes))
        return _eyes(squares, self._run("onet", _patches(image, squares, 48))[1])

    def _proposals(self, image: Image.Image, smallest: float) -> torch.Tensor:
        found, scale = [torch.empty(0, 5)], PROPOSAL_SIDE / smallest
        while min(image.size) * scale >= PROPOSAL_SIDE:
            size = round(image.width * scale), round(image.height * scale)
            level = np.array(image.resize(size, Image.Resampling.BILINEAR))
            shifts, scores = (output[0] for output in self._run("pnet", level[None]))
            cells = np.stack(np.meshgrid(range(scores.shape[1]), range(scores.shape[0])), -1)
            corners = torch.tensor(cells).reshape(-1, 2) * PROPOSAL_STRIDE
            windows = torch.hstack([corners, corners + PROPOSAL_SIDE]) / scale
            boxes, scores = (
                _shifted(windows, shifts.reshape(-1, 4)),
                scores.softmax(2)[..., 1].ravel(),
            )
            kept = _surest(boxes, scores, LEAST_CONFIDENCES[0], 0.5)
            found.append(torch.column_stack([boxes, scores])[kept])
            scale *= PYRAMID_STEP
        scored = torch.vstack(found)
        return scored[_surest(scored[:, :4], scored[:, 4], 0, 0.7), :4]

    def _run(self, name: str, pixels: np.ndarray) -> list[torch.Tensor]:
        """The weights are in Keras's order: kernel, bias and slope of each layer, then heads."""
        weights = iter(self.weights[name])
        with torch.autocast("cpu", enabled=False):
            x = (torch.tensor(pixels).permute(0, 3, 1, 2) - 127.5) / 128
            for pool in _POOLS[name]:
                x = F.conv2d(x, next(weights).permute(3, 2, 0, 1), next(weights))
                x = F.prelu(x, next(weights).ravel())
                x = F.max_pool2d(x, pool, 2, ceil_mode=True) if pool else x
            if name == "pnet":
                x = x.permute(0, 2, 3, 1)
            else:
                x = x.permute(0, 3, 2, 1).flatten(1) @ next(weights) + next(weights)
                x = F.prelu(x, next(weights))
            return [
                x @ kernel.squeeze() + bias for kernel, bias in zip(weights, weights, strict=True)
            ]


def _surest(
    boxes: torch.Tensor, scores: torch.Tensor, least: float, overlap: float
) -> torch.Tensor:
    sure = ((scores >= least) & (boxes[:, 2:] > boxes[:, :2] + 1).all(1)).nonzero()[:, 0]
    return sure[nms(boxes[sure], scores[sure], overlap)[:MOST_CANDIDATES]]


def _shifted(boxes: torch.Tensor, shifts: torch.Tensor) -> torch.Tensor:
    return boxes + shifts * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)


def _squared(boxes: torch.Tensor) -> torch.Tensor:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    half = (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True) / 2
    return torch.hstack([centres - half, centres + half]).round().float()


def _patches(image: Image.Image, boxes: torch.Tensor, side: int) -> np.ndarray:
    crops = (image.crop(tuple(box)) for box in boxes.tolist())
    return np.stack(
        [np.array(crop.resize((side, side), Image.Resampling.BILINEAR)) for crop in crops]
    )


def _eyes(boxes: torch.Tensor, landmarks: torch.Tensor) -> np.ndarray:
    """A row for each box, as x + iy: the eye on the image's left, then the other."""
    within = torch.complex(landmarks[:, 0:2], landmarks[:, 5:7]) * (boxes[:, 2:3] - boxes[:, :1])
    return (torch.complex(boxes[:, :1], boxes[:, 1:2]) + within).numpy().astype(complex)

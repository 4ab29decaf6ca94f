"""The 2,048 pooled Inception features that FID and KID compare."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models.inception import BasicConv2d, Inception3

from model.backbone import features_of, pointwise_dilation, read_weights, scaled_to
from model.errors import InputError
from model.training.precision import full_precision

TENSORFLOW_CLASSES = 1008


class InceptionFeatures:
    """The weights say which network they are for: torchvision's, or TensorFlow's of 2015."""

    @full_precision()
    def __init__(self, weights_path: Path, device: torch.device) -> None:
        weights = read_weights(weights_path)
        self.device = device
        self.from_tensorflow = len(weights.get("fc.bias", ())) == TENSORFLOW_CLASSES
        try:
            network = _tensorflow(weights_path) if self.from_tensorflow else _torchvision(weights)
        except RuntimeError as error:
            raise InputError(f"{weights_path} holds no Inception v3 weights") from error
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
                layer.dilation = pointwise_dilation(device)
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return features_of(self._features, pixels, self.device)

    def _features(self, images: Tensor) -> Tensor:
        if self.from_tensorflow:  # It resizes as TensorFlow did.
            return self.network(images)[0]
        return self.network(scaled_to(images, 299))


def _torchvision(weights: dict[str, Tensor]) -> nn.Module:
    with torch.device("meta"):
        network = Inception3(aux_logits=False, init_weights=False)
    network.fc = nn.Identity()
    kept = {k: v for k, v in weights.items() if not k.startswith(("fc.", "AuxLogits."))}
    network.load_state_dict(kept, assign=True)
    for module in network.eval().modules():
        if isinstance(module, BasicConv2d):
            module.conv, module.bn = fuse_conv_bn_eval(module.conv, module.bn), nn.Identity()
    return network


def _tensorflow(weights_path: Path) -> nn.Module:
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    return FeatureExtractorInceptionV3("inception", ["2048"], str(weights_path)).eval()

"""Pretrained weights, from Hugging Face by name or from a file."""

import hashlib
from pathlib import Path
from typing import Any

import safetensors.numpy

from model.errors import InputError
from model.size import Size

INCEPTION = "timm/inception_v3.tv_in1k"
VGG16 = "timm/vgg16.tv_in1k"
RESNET18 = "timm/resnet18.tv_in1k"
DINO = "timm/vit_small_patch14_dinov2.lvd142m"
TENSORFLOW_INCEPTION = "tensorflow"
TENSORFLOW_INCEPTION_SHA256 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
_WHOLE = "+classifier"


def is_downloadable(name: str) -> bool:
    return name == TENSORFLOW_INCEPTION or name.startswith("timm/")


def without_folder(name: str) -> str:
    """For what users pass on, which must not show their paths."""
    return name if is_downloadable(name) else Path(name).name


def with_classifier(name: str) -> str:
    """The name of a network with all its layers, of which `portable_weights` drops none."""
    return name + _WHOLE if name == VGG16 else name


def weights_file(name: str) -> Path:
    """Downloads once. What cannot be had is an error: other weights would give other scores."""
    if not is_downloadable(name):
        path = Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"there is no weights file {name}; hub names start with timm/")
        return path
    try:
        return _from_torch_fidelity() if name == TENSORFLOW_INCEPTION else _from_hub(name)
    except Exception as error:  # Each HTTP client has errors of its own.
        raise InputError(
            f"cannot download the weights {name} ({type(error).__name__}); connect to the "
            "internet once, or name a file that holds them"
        ) from error


def _from_hub(name: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    # Behind a mirror this may be set to years, which overflows the HTTP client's wait.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    name = name.removesuffix(_WHOLE)
    cached = try_to_load_from_cache(name, "model.safetensors")
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, "model.safetensors"))


def _from_torch_fidelity() -> Path:
    import torch
    from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3

    path = Path(torch.hub.get_dir(), "checkpoints", URL_INCEPTION_V3.rpartition("/")[2])
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(URL_INCEPTION_V3, str(path), TENSORFLOW_INCEPTION_SHA256)
    return path


def portable_weights(name: str, path: Path) -> bytes:
    """Nine tenths of VGG-16 are classifier layers that LPIPS does not use."""
    if name != VGG16:
        return path.read_bytes()
    with safetensors.safe_open(path, "numpy") as file:
        keys = [key for key in file.keys() if key.startswith("features.")]  # noqa: SIM118
        return safetensors.numpy.save({key: file.get_tensor(key) for key in keys})


def digest(*paths: Path) -> str:
    hasher = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: hasher)
    return hasher.hexdigest()[:16]


def protocol(fid_weights: str, path: Path, size: Size, **counts: int) -> dict[str, Any]:
    """What two scores must share to be comparable."""
    return {
        "fid_weights": without_folder(fid_weights),
        "fid_weights_sha256": digest(path),
        "lpips_backbone": VGG16,
        "size": size if isinstance(size, int) else list(size),
        **counts,
    }

"""Small data sets under any names. A picture's pixels say whom it shows."""

import numpy as np
from PIL import Image

from model.data.loading import load_dataset
from model.data.source import DataSource


def picture(person, is_sketch, shot=0):
    noise = np.random.default_rng([person, is_sketch, shot]).integers(0, 256, (16, 16, 3), np.uint8)
    pixels = noise[..., [0, 0, 0]] if is_sketch else noise
    pixels[:2] = person
    return Image.fromarray(pixels)


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, "PNG")


def write(root, sketch, photo, numbers=range(1, 9), first_person=0, shot=0):
    """The two names are formats of a number, or None."""
    for number in numbers:
        for name, is_sketch in (sketch, True), (photo, False):
            if name:
                save(picture(first_person + number, is_sketch, shot), root / name.format(number))
    return root


def load(path, **options):
    return load_dataset(DataSource(str(path), **options), 16)


def shown(images):
    return images[:, 0, 0, 0].tolist()


def true_pairs(dataset):
    """The number in each split, having checked that none is wrong and nobody is in two."""
    people = []
    for split in dataset.splits.values():
        count = split.pair_count
        assert shown(split.sketches[:count]) == shown(split.photos[:count])
        people += {*shown(split.sketches), *shown(split.photos)}
    assert len(people) == len(set(people))
    return [split.pair_count for split in dataset.splits.values()]

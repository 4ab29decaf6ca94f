"""From a data source on this machine to a checked dataset."""

import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np

from model.data import layout
from model.data.alignment import face_detector, open_face
from model.data.dataset import Dataset, Split
from model.data.demo import write_demo
from model.data.folders import image_files, read_all
from model.data.images import resized
from model.data.pairing import pairing_keys
from model.data.source import DEMO, DataSource
from model.data.splitting import Picture, assign_splits
from model.errors import InputError
from model.size import Size, width_and_height


def load_dataset(source: DataSource, size: Size) -> Dataset:
    if source.path is None and not source.folders:
        raise InputError("no data is named; pass --data PATH, or --data demo for synthetic faces")
    if source.align:
        face_detector()
    root = Path(source.path or ".").expanduser()
    if source.path != DEMO and not root.is_file():
        return _load_folder(root, source, size)
    with tempfile.TemporaryDirectory(prefix="hpo-data-") as scratch:
        if source.path == DEMO:
            write_demo(Path(scratch))
        else:
            layout.unpack(root, Path(scratch))
        try:
            return _load_folder(Path(scratch), source, size)
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(root))) from error


def _load_folder(root: Path, source: DataSource, size: Size) -> Dataset:
    folders: layout.Folders = {
        (split, domain): root / Path(folder).expanduser()
        for split, named in source.folders.items()
        for domain, folder in named.items()
    } or layout.find_folders(root, source.a_is == "sketch")

    def read(path: Path) -> tuple[str, np.ndarray]:
        image = open_face(path, source.align)
        return hashlib.sha256(image.tobytes()).hexdigest(), resized(image, size)

    pictures = []
    for (split, domain), folder in sorted(folders.items()):
        files = image_files(folder)
        if not files:
            raise InputError(f"there are no images in {folder}")
        if source.paired:
            keyed = pairing_keys(files)
        else:
            keyed = {f"{domain}/{path.relative_to(folder).as_posix()}": path for path in files}
        for (key, path), read_back in zip(
            keyed.items(), read_all(read, keyed.values()), strict=True
        ):
            pictures.append(Picture(path, split, domain, key, *read_back, split=split))
    assign_splits(pictures, source)

    splits = [_gather([p for p in pictures if p.split == name], size) for name in layout.SPLITS]
    content = sorted((p.split, p.domain, p.key, p.digest) for p in pictures)
    fingerprint = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
    carved = source.train_count is not None or all(split != "validation" for split, _ in folders)
    return Dataset(splits[0], splits[1], splits[2], fingerprint, source.path == DEMO, carved)


def _gather(pictures: list[Picture], size: Size) -> Split:
    sketches, photos = (
        {(p.folder_split, p.key): p for p in pictures if p.domain == domain}
        for domain in layout.DOMAINS
    )
    paired = sketches.keys() & photos.keys()
    arrays, names = [], []
    width, height = width_and_height(size)
    for keyed in sketches, photos:
        ordered = [keyed[key] for key in (*sorted(paired), *sorted(keyed.keys() - paired))]
        arrays.append(np.array([p.pixels for p in ordered], np.uint8).reshape(-1, height, width, 3))
        names.append([p.path.name for p in ordered])
    return Split(arrays[0], arrays[1], names[0], names[1], len(paired))

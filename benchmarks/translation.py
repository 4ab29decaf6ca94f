"""Images a second from files to files: ours against a one-by-one loop over the transcription."""

import argparse
import shutil
import tempfile
from pathlib import Path

import torch
from PIL import Image
from torchvision.transforms.functional import to_pil_image, to_tensor

from benchmarks import transcription
from benchmarks.step import SIZES
from benchmarks.timing import median_seconds, print_rows
from model.data.folders import image_files
from model.inference.exports import WEIGHTS_FILE
from model.inference.translator import Translator
from model.inference.weights_file import encode_weights
from model.size import width_and_height
from model.training.precision import best_device


def compare(size: str, sources: list[Path], count: int, folder: Path) -> dict[str, object]:
    config, device = SIZES[size], best_device()
    (folder / WEIGHTS_FILE).write_bytes(encode_weights(config.generators(), config, 0))
    translator, generator = Translator(folder), transcription.Generator(config).to(device).eval()
    for name in "in", "loop":
        (folder / name).mkdir()
    for index in range(count):
        source = sources[index % len(sources)]
        shutil.copyfile(source, folder / "in" / f"{index}{source.suffix}")

    @torch.no_grad()
    def loop() -> None:
        for path in (folder / "in").iterdir():
            image = Image.open(path).convert("RGB")
            small = to_tensor(
                image.resize(width_and_height(config.image_size), Image.Resampling.BICUBIC)
            )
            output = to_pil_image(generator(small[None].to(device) * 2 - 1)[0].cpu() / 2 + 0.5)
            output.resize(image.size, Image.Resampling.LANCZOS).save(
                folder / "loop" / f"{path.stem}.png"
            )

    runs = {
        "loop": loop,
        "ours": lambda: translator.translate_files(folder / "in", folder / "ours"),
    }
    seconds = median_seconds(runs, 3 if size == "quick" and count <= 100 else 1)
    rates = {f"{name}_per_s": count / taken for name, taken in seconds.items()}
    return {"size": size, "files": count, **rates, "speedup": seconds["loop"] / seconds["ours"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--images", type=Path, required=True, help="a folder, whose files are repeated"
    )
    parser.add_argument("--size", choices=list(SIZES), default="quick")
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--json", action="store_true")
    options, rows = parser.parse_args(), []
    for count in options.counts:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(compare(options.size, image_files(options.images), count, Path(folder)))
    print_rows(rows, options.json)


if __name__ == "__main__":
    main()

"""One trial on one worker, from its last checkpoint on. It does not need Ray."""

import gc
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from PIL import Image

from infra.errors import StorageUnavailable, one_line
from model.data.images import encode_image, grid
from model.errors import Diverged
from model.inference.weights_file import encode_weights
from model.training.trainer import Trainer
from trainables import files
from trainables.devices import UnusableGPU
from trainables.messages import Assignment, Epoch, Setback
from trainables.objectives import loss_of
from trainables.workbench import workbench_for

SAMPLE_COUNT, SAMPLE_SIDE, SAMPLE_SHEETS = 4, 128, 10


class TrialRun:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment, self.best_loss = assignment, assignment.best_loss
        self.trainer: Trainer | None = None
        self.writer = ThreadPoolExecutor(1, "checkpoint")
        self.writing: Future[None] | None = None
        self.last_report = time.perf_counter()

    def next_report(self) -> Epoch | Setback:
        try:
            epoch = self._next_epoch()
            before, self.last_report = self.last_report, time.perf_counter()
            epoch.seconds["total"] = self.last_report - before
            return epoch
        except Diverged as error:
            return Setback("diverged", str(error))
        except UnusableGPU as error:
            return Setback("device", one_line(error))
        except StorageUnavailable as error:
            return Setback("storage", one_line(error))
        except (MemoryError, RuntimeError) as error:
            exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
            if exhausted or "can't allocate memory" in str(error):  # The CPU allocator's words.
                return Setback("out_of_memory", one_line(error))
            raise

    def close(self) -> None:
        """Frees the networks and any CUDA graph, for the next trial on this worker."""
        self.writer.shutdown()
        self.trainer = None
        if torch.cuda.is_initialized():
            gc.collect()
            torch.cuda.empty_cache()

    def _next_epoch(self) -> Epoch:
        assignment = self.assignment
        trainer = self.trainer = self.trainer or self._resume()
        repeated = max(0, assignment.recorded_epochs - trainer.epoch)
        started = time.perf_counter()
        for _ in range(repeated + 1):
            losses = trainer.train_epoch()
        seconds = {"training": time.perf_counter() - started, "scoring": 0.0}
        epoch = trainer.epoch
        if epoch not in assignment.scored_epochs:
            return Epoch(epoch, losses, {}, seconds, repeated_epochs=repeated)

        self._finish_writing()
        if epoch < assignment.config.epochs:
            self.writing = self.writer.submit(self._write_checkpoint, epoch, trainer.snapshot())
        started = time.perf_counter()
        generators = trainer.generators()
        scores, curves, photos = self.bench.validate(generators)
        seconds["scoring"] = time.perf_counter() - started

        loss = loss_of(assignment.inputs.objective, scores)
        # Before the report: a recorded best must have its weights.
        if is_best := loss < self.best_loss:
            encoded = encode_weights(generators, assignment.config, epoch, trainer.recognisers)
            self.folder.write(files.weights(epoch), encoded)
            self.best_loss = loss
        if pictured := self._is_pictured(epoch):
            sheet = grid([self.bench.validation.sketches[:SAMPLE_COUNT], photos[:SAMPLE_COUNT]])
            scale = 2 * SAMPLE_SIDE / sheet.height
            sheet = sheet.resize(
                (round(sheet.width * scale), 2 * SAMPLE_SIDE), Image.Resampling.LANCZOS
            )
            self.folder.write(files.samples(epoch), encode_image(sheet, "JPEG"))
        # At a rung the trial may go on elsewhere, and after a repeat it lacks its last checkpoint.
        if epoch in assignment.rungs or repeated:
            self._finish_writing()
        return Epoch(epoch, losses, scores, seconds, pictured, repeated, curves if is_best else {})

    def _resume(self) -> Trainer:
        self.bench = workbench_for(self.assignment.inputs)
        self.folder = self.bench.root.child(self.assignment.folder)
        trainer = self.bench.new_trainer(self.assignment.config)
        names = list(self.folder.sizes())
        if name := files.checkpoint_to_resume(names, self.assignment.recorded_epochs):
            with self.folder.borrowed(name) as path:
                trainer.restore(path)
        return trainer

    def _is_pictured(self, epoch: int) -> bool:
        scored = sorted(self.assignment.scored_epochs, reverse=True)
        return (
            epoch in self.assignment.rungs or epoch in scored[:: -(-len(scored) // SAMPLE_SHEETS)]
        )

    def _write_checkpoint(self, epoch: int, encode: Callable[[], bytes]) -> None:
        self.folder.write(files.checkpoint(epoch), encode())

    def _finish_writing(self) -> None:
        writing, self.writing = self.writing, None
        if writing:
            writing.result()

"""Stored studies with made-up scores and no weights, which take no training."""

import json
import uuid

from PIL import Image

from hpo.record.ledger import Ledger
from hpo.record.study import claimed, open_root, open_study
from hpo.record.trial import ranked
from hpo.results.publication import publish
from hpo.search.director import Director
from hpo.search.plan import fixed_plan
from model.data.images import encode_image
from model.pretrained import INCEPTION, VGG16
from tests.hpo.simulation import Simulation, smooth
from trainables import files
from trainables.messages import Epoch

CODE = {"source": "first"}


def made_up_study(storage, name="tiny", score=smooth, pairs=4, pictured=(), **settings):
    simulation = Simulation(**settings)
    config, counts = simulation.config, {"sketches": 4, "photos": 4, "pairs": pairs}
    simulation.journal.clear()
    ledger = simulation.ledger = Ledger(b"", simulation.journal.extend)
    ledger.begin(
        name,
        config.objective,
        id=uuid.uuid4().hex,
        time=1.7e9,
        fixed={"variants": bool(config.variants)},
        protocol={"fid_weights": INCEPTION, "lpips_backbone": VGG16, "fid_weights_sha256": "0"}
        | {"size": 32, "generated": 4, "real": 8},
        data={"fingerprint": "0", "synthetic": True, "aligned": False}
        | {"splits": dict.fromkeys(("train", "validation", "test"), counts)},
    )
    ledger.note("code", CODE)
    ledger.note("settings", config.as_written())
    plan = simulation.director.plan
    if config.variants:
        plan = fixed_plan(config.variant_configs(), range(config.seeds))
    simulation.director = Director(ledger, plan)

    def report(fields, epoch):
        fid = score(fields, epoch)
        scores = {"fid": fid} | ({"lpips": fid / 400, "ssim": 50 / (50 + fid)} if pairs else {})
        seconds = {"training": 30, "total": 36}
        return Epoch(epoch, {"cycle": 1 / epoch}, scores, seconds, has_samples=epoch in pictured)

    trials = simulation.run(report)
    folder = open_root(storage).child(name)
    with folder.claim_journal() as journal:
        journal.append(bytes(simulation.journal))
    picture = encode_image(Image.effect_noise((512, 256), 64).convert("RGB"), "JPEG")
    for trial in trials:
        for epoch in (epoch.number for epoch in trial.epochs if epoch.has_samples):
            folder.write(f"{files.trial_folder(trial.number)}/{files.samples(epoch)}", picture)
    return open_study(name, storage)


def published(storage, name="tiny", winner=None):
    """With a `winner`, as `hpo confirm` leaves it."""
    with claimed(open_root(storage), name) as study:
        if winner is not None:
            side = {"fid": 90.0, "intervals": {"fid": [80.0, 100.0]}, "by_seed": {"fid": [85, 95]}}
            verdict = {"winner": side | {"trial": winner}, "baseline": side | {"trial": 0}}
            verdict |= {"sentence": f"Trial {winner} is within noise.", "seeds": [1, 2]}
            verdict |= {"floor_fid": 20.0, "protocol": study.origin["protocol"], "validation": {}}
            verdict["completed"] = len(ranked(study.trials))
            study.ledger.note("verdict", json.loads(json.dumps(verdict)))
        publish(study)
    return open_study(name, storage)


def add_retrainings(storage, name="tiny"):
    variants = {"variants": {"baseline": {}}, "space": {}, "seeds": 2, "epochs": 2}
    made_up_study(storage, "scratch", pictured=[1], **variants)
    (storage / "scratch").rename(storage / name / "confirm")

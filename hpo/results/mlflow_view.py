"""MLflow as a view of the ledger, written from a thread so that training never waits for it."""

import contextlib
import logging
import threading
from collections.abc import Iterator

from hpo.record.study import Study
from hpo.results.mlflow_mirror import Mirror
from infra.tracking.location import explained, tracking_location

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_SYNCS = 3.0
# `ray job stop` allows three seconds.
SECONDS_TO_FINISH, SECONDS_TO_FINISH_WHEN_STOPPED = 900.0, 2.0


@contextlib.contextmanager
def mirrored(study: Study) -> Iterator[None]:
    mirror = Mirror(study, tracking_location(study.root, study.config.tracking.uri))
    closing, caught_up = threading.Event(), threading.Event()

    def follow() -> None:
        last, reachable = False, True
        with contextlib.suppress(OSError), mirror.lock():
            while not last:
                last = closing.is_set()
                if mirror.interrupted:  # Again, for a run that was being created meanwhile.
                    mirror.close_runs()
                    return
                try:
                    mirror.sync()
                    reachable = True
                except Exception as error:  # Nothing about MLflow may end a study.
                    if reachable:
                        logger.warning(
                            "MLflow is behind, and training goes on: %s", explained(error)
                        )
                    reachable = False
                closing.wait(SECONDS_BETWEEN_SYNCS)
            if reachable:
                caught_up.set()

    thread = threading.Thread(target=follow, name="mlflow", daemon=True)
    closer = threading.Thread(target=mirror.close_runs, daemon=True)
    patience = SECONDS_TO_FINISH
    thread.start()
    try:
        yield
    except KeyboardInterrupt:
        patience, mirror.interrupted = SECONDS_TO_FINISH_WHEN_STOPPED, True
        closer.start()  # The other thread may be deep in an upload.
        raise
    except Exception:
        mirror.failed = True
        raise
    finally:
        study.live = False
        closing.set()
        thread.join(patience)
        if not (caught_up.is_set() or mirror.interrupted):
            logger.warning(
                "MLflow lacks the latest results; `hpo sync` or the same command adds them"
            )

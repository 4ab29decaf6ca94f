"""Brings a user's requests to the director."""

import logging

from hpo.record.requests import Request, Requests
from hpo.record.trial import ENQUEUED
from hpo.search.director import Director
from hpo.search.plan import Plan, Proposal
from model.errors import InputError
from model.method_import import stored_config
from search_spaces.space import FIXED_FOR_A_STUDY

logger = logging.getLogger(__name__)


def apply_requests(requests: Requests, director: Director) -> None:
    trials = director.ledger.trials
    for request in requests.pending():
        if request.stop is not None:
            if 0 <= request.stop < len(trials):
                director.stop(request.stop)
            requests.settle(request)
        elif any(trial.request == request.name for trial in trials):
            requests.settle(request)
        elif request.name not in director.enqueued:
            try:
                director.enqueued[request.name] = _proposal(request, director.plan)
            except (InputError, TypeError) as error:
                logger.warning("An enqueued trial is left out: %s", error)
                requests.settle(request)


def _proposal(request: Request, plan: Plan) -> Proposal:
    config = stored_config(request.config or {})
    if plan.space is None:
        raise InputError("this study trains fixed variants")
    for name in FIXED_FOR_A_STUDY:
        if getattr(config, name) != getattr(plan.space.base, name):
            raise InputError(f"its {name} is not the study's")
    fields = config.as_dict()
    names = [name for name in (*plan.space.distributions, *request.typed) if name in fields]
    return Proposal(config, {name: fields[name] for name in names}, ENQUEUED)

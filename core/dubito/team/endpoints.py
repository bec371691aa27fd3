"""Every use case that the server offers, each at `/calls/` and its name."""

from dubito.service import (
    channels,
    checks,
    classes,
    confidence_text,
    evaluation,
    guidelines,
    model_text,
    options,
    queues,
    training,
)
from dubito.service.cases import (
    assigning,
    auditing,
    counting,
    fetching,
    gestures,
    memory,
    protocol,
    reading,
    referrals,
    signing,
    tumour,
    worklist,
)
from dubito.service.labelling import answers, history, navigation, surroundings
from dubito.service.team import conversation, greeting, model, people, pixels, progress, work
from dubito.service.use_case import USE_CASES
from dubito.service.viewing import lines, placements

__all__ = ["MODULES", "USE_CASES"]

MODULES = (
    *(
        channels,
        checks,
        classes,
        confidence_text,
        evaluation,
        guidelines,
        model_text,
        options,
        queues,
        training,
    ),
    *(answers, history, navigation, surroundings, lines, placements),
    *(conversation, greeting, model, people, pixels, progress, work),
    *(assigning, auditing, counting, fetching, gestures, memory),
    *(protocol, reading, referrals, signing, tumour, worklist),
)
"""Importing one adds its use cases to `USE_CASES`."""

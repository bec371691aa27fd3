"""The one rule for the items of which the model's opinion is kept from people."""

from sqlalchemy import exists

from dubito.study.db.schema import frozen, items, queries, study
from dubito.study.settings import TaskKind
from dubito.study.vocabulary import SelectionReason

SPOT_CHECK = exists().where(frozen.c.item_id == items.c.id, frozen.c.is_blind).correlate(items)
_RANDOM_CHECK = exists().where(
    queries.c.item_id == items.c.id, queries.c.choice == SelectionReason.RANDOM
)
_WITHOUT_OUTLINES = [task for task in TaskKind if not task.spec.has_outlines]
_OF_WHOLE_IMAGES = exists().where(study.c.settings["task"].as_string().in_(_WITHOUT_OUTLINES))
HIDES_MODEL = SPOT_CHECK | (_OF_WHOLE_IMAGES & _RANDOM_CHECK.correlate(items))
"""Behind `Item.hides_model`. A random check of a mask is corrected from the prediction."""

from datetime import datetime
from itertools import takewhile

from audit import database
from audit.chain import links, verification
from audit.models import Anchor, Seal

SEALS_AT_ONCE = 20


def prune(before: datetime) -> None:
    """Removes rows sealed before then, oldest first. Raises Broken at a fault: pruning would destroy the evidence."""
    while _prune_some(before):
        pass


@database.writes
def _prune_some(before: datetime) -> bool:
    database.lock(links.LOCK)
    oldest = list(Seal.objects.order_by("number")[:SEALS_AT_ONCE])
    if not (due := list(takewhile(lambda seal: seal.at < before, oldest))):
        return False
    walk = verification.Walk(links.start())
    for seal in due:
        walk.take(seal)
        links.TABLES[seal.table]._default_manager.filter(pk__lte=seal.last_id).delete()
    Seal.objects.filter(number__lte=due[-1].number).delete()
    anchor = Anchor(due[-1].number, due[-1].at, due[-1].digest, walk.last_ids)
    anchor.signature = links.anchor_signature(anchor)
    Anchor.objects.all().delete()
    anchor.save(force_insert=True)
    return True

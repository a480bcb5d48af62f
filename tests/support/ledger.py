"""Shortcuts for tests of writes and held calls."""

from datetime import timedelta

from gateway.approvals.running import run_approved
from gateway.models import Entry
from tests.support.world import NUMBER, TEXT

REFUND = {"order": "DD1", "amount": 200}


def publish_refund(world, name="refund", route="POST /orders/{order}/refunds", **rest):
    world.publish(name, route, {"order": TEXT, "amount": NUMBER}, ["order"], **rest)


def hold(world, arguments=REFUND, name="refund", **options):
    envelope = world.call(name, arguments, **options)
    assert envelope["status"] == "pending_approval", envelope
    return envelope


def answer(world, envelope, route, key, headers=None, **body):
    return world.request("POST", f"/reach/calls/{envelope['call_id']}/{route}", body, key=key, headers=headers)


def reviewer_key(world, **details):
    return world.person_key(world.person("reviewer", **details))


def approve(world, envelope, key=None):
    return answer(world, envelope, "decision", key or reviewer_key(world), decision="approve")


def current(world, envelope, **options):
    return world.get(f"/reach/calls/{envelope['call_id']}", **options)


def run(world, envelope, **options):
    """Does the worker's part."""
    run_approved(envelope["call_id"])
    return current(world, envelope, **options)


def age(world, **span):
    """Lets time pass for the tenant's ledger."""
    for entry in Entry.objects.filter(tenant=world.tenant):
        entry.due_at -= timedelta(**span)
        entry.ended_at = entry.ended_at and entry.ended_at - timedelta(**span)
        entry.save(update_fields=["due_at", "ended_at"])

"""Breaks each part of a deployment in turn, under mixed load, and counts at the upstream what was sent."""

from django.db import models


class Keyring(models.Model):
    """One row: a known text, encrypted and signed, which tells whether a process has this database's keys."""

    encrypted_witness = models.TextField()
    signed_witness = models.CharField(max_length=64)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return "keyring"

from django.db import models

from registry.models import Revision


class ToolVector(models.Model):
    """A revision's embedding. Rows can be deleted at any time: a missing one is made again."""

    revision = models.ForeignKey(Revision, models.CASCADE, related_name="+", db_index=False)
    # A digest of the model's name, address and vector length.
    model = models.CharField(max_length=32)
    # Little-endian 16-bit floats.
    vector = models.BinaryField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["revision", "model"], name="one_vector_for_a_model")]

    def __str__(self) -> str:
        return f"{self.revision_id} {self.model}"

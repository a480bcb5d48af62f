"""A Django storage in the database, so that nodes need no shared disk."""

from typing import IO, Any

from django.core.files.base import ContentFile, File
from django.core.files.storage import Storage

from audit import database
from gateway.models import StoredFile


class DatabaseStorage(Storage):
    @database.reads
    def _open(self, name: str, mode: str = "rb") -> File:
        content = StoredFile.objects.filter(name=name).values_list("content", flat=True).first()
        if content is None:
            raise FileNotFoundError(name)
        return ContentFile(bytes(content), name)

    @database.writes
    def _save(self, name: str, content: IO[Any]) -> str:
        return StoredFile.objects.create(name=name, content=content.read()).name

    @database.reads
    def exists(self, name: str) -> bool:
        return StoredFile.objects.filter(name=name).exists()

    @database.writes
    def delete(self, name: str) -> None:
        StoredFile.objects.filter(name=name).delete()

import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("registry", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Bucket",
            fields=[
                ("key", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("expires_at", models.FloatField()),
            ],
            options={
                "db_table": "limit_bucket",
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ServiceHealth",
            fields=[
                (
                    "service",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="health",
                        serialize=False,
                        to="registry.service",
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("failures", models.PositiveIntegerField(default=0)),
                ("open_until", models.FloatField(default=0)),
                ("paused_until", models.FloatField(default=0)),
            ],
            options={
                "db_table": "service_health",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Slot",
            fields=[
                ("key", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("expires_at", models.FloatField()),
                ("pool", models.CharField(db_index=True, max_length=200)),
            ],
            options={
                "db_table": "limit_slot",
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="StoredFile",
            fields=[
                ("name", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("content", models.BinaryField()),
            ],
            options={
                "db_table": "stored_file",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="StoredResult",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("agent_id", models.BigIntegerField()),
                ("user_id", models.CharField(blank=True, max_length=200)),
                ("tool_id", models.BigIntegerField()),
                ("service_id", models.BigIntegerField(null=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "stored_result",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="CachedValue",
            fields=[
                ("key", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("expires_at", models.FloatField()),
                ("value", models.TextField()),
            ],
            options={
                "db_table": "cached_value",
                "abstract": False,
                "default_permissions": (),
                "indexes": [models.Index(fields=["expires_at"], name="cached_value_expiry")],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending_approval", "Waiting for approval"),
                            ("approved", "Approved"),
                            ("running", "Running"),
                            ("ok", "Succeeded"),
                            ("error", "Failed"),
                            ("unknown", "Outcome unknown"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("forbidden", "No longer permitted"),
                            ("validation_error", "No longer valid"),
                            ("rate_limited", "Not sent: too many calls"),
                            ("unavailable", "Not sent: service unavailable"),
                            ("timeout", "Timed out"),
                        ],
                        max_length=20,
                        verbose_name="status",
                    ),
                ),
                ("agent_name", models.CharField(max_length=64, verbose_name="agent")),
                ("user_id", models.CharField(blank=True, max_length=200, verbose_name="end user")),
                ("session_id", models.CharField(blank=True, max_length=200, verbose_name="session")),
                ("tool_name", models.CharField(max_length=64, verbose_name="tool")),
                ("service_id", models.BigIntegerField(null=True)),
                ("is_write", models.BooleanField()),
                ("key_digest", models.CharField(max_length=64, null=True, unique=True)),
                ("call_digest", models.CharField(max_length=64)),
                ("route_digest", models.CharField(blank=True, max_length=64)),
                ("encrypted_request", models.TextField()),
                ("encrypted_result", models.TextField(blank=True)),
                ("encrypted_late_answer", models.TextField(blank=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("approver", models.CharField(blank=True, max_length=10)),
                ("quorum", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="asked at")),
                ("due_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(null=True, verbose_name="sent at")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended at")),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, to="registry.agent"
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="registry.revision"),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="registry.tenant"
                    ),
                ),
                (
                    "tool",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="registry.tool"),
                ),
            ],
            options={
                "db_table": "call_ledger",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("approve", "Approved"),
                            ("reject", "Rejected"),
                            ("succeeded", "Settled as succeeded"),
                            ("failed", "Settled as failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("comment", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "person",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="decisions", to="gateway.entry"
                    ),
                ),
            ],
            options={
                "db_table": "call_decision",
                "ordering": ["pk"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("message_id", models.UUIDField(default=uuid.uuid4)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("held", "Approval needed"),
                            ("reminder", "Reminder"),
                            ("unknown", "Outcome unknown"),
                            ("breaker", "Service failing"),
                            ("test", "Test message"),
                            ("callback", "Call ended"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("needless", "No longer needed"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("recipient", models.CharField(blank=True, max_length=254)),
                ("subject", models.CharField(blank=True, max_length=64)),
                ("encrypted_body", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                (
                    "agent",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="registry.agent"),
                ),
                (
                    "channel",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="registry.channel"),
                ),
                (
                    "entry",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="gateway.entry"),
                ),
            ],
            options={
                "db_table": "notice_outbox",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="RepeatKey",
            fields=[
                ("key_digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="repeat_keys", to="gateway.entry"
                    ),
                ),
            ],
            options={
                "db_table": "call_repeat_key",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ToolVector",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(max_length=32)),
                ("vector", models.BinaryField()),
                (
                    "revision",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="registry.revision",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["call_digest", "created_at"], name="ledger_repeats"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["status", "due_at"], name="ledger_due"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["tenant", "approver", "created_at"], name="ledger_held"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["agent", "user_id", "created_at"], name="ledger_own"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["ended_at"], name="ledger_ended"),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(fields=("entry", "person", "kind"), name="one_vote_each"),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(fields=["state", "due_at"], name="notice_due"),
        ),
        migrations.AddConstraint(
            model_name="toolvector",
            constraint=models.UniqueConstraint(fields=("revision", "model"), name="one_vector_for_a_model"),
        ),
    ]

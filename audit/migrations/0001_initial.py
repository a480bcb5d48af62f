import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Anchor",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("digest", models.CharField(max_length=64)),
                ("pruned", models.JSONField()),
                ("signature", models.CharField(max_length=64)),
            ],
            options={
                "db_table": "audit_anchor",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="CountedSoFar",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("row_id", models.BigIntegerField(default=0)),
            ],
            options={
                "db_table": "call_count_position",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="CallCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant", models.CharField(max_length=64)),
                ("span", models.CharField(max_length=4)),
                ("start", models.DateTimeField()),
                ("tool_name", models.CharField(max_length=200)),
                ("calls", models.BigIntegerField()),
                ("succeeded", models.BigIntegerField()),
                ("failed", models.BigIntegerField()),
                ("miscalled", models.BigIntegerField()),
                ("timed", models.BigIntegerField()),
                ("total_ms", models.FloatField()),
            ],
            options={
                "db_table": "call_count",
                "default_permissions": (),
                "indexes": [models.Index(fields=["tool_name", "tenant"], name="call_count_tool")],
                "constraints": [
                    models.UniqueConstraint(fields=("tenant", "span", "start", "tool_name"), name="one_count")
                ],
            },
        ),
        migrations.CreateModel(
            name="ChangeLog",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="time")),
                ("tenant", models.CharField(max_length=64, verbose_name="tenant")),
                ("nonce", models.CharField(default="", editable=False, max_length=16)),
                ("signature", models.CharField(editable=False, max_length=64, verbose_name="signature")),
                ("actor", models.CharField(max_length=200, verbose_name="who")),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("admin", "Admin"),
                            ("api", "Registry API"),
                            ("command", "Command line"),
                            ("sign_in", "Sign-in"),
                        ],
                        max_length=10,
                        verbose_name="through",
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[("create", "Created"), ("update", "Changed"), ("delete", "Deleted")],
                        max_length=10,
                        verbose_name="action",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("tenant", "Tenant"),
                            ("service", "Service"),
                            ("tool", "Tool"),
                            ("draft", "Draft of a tool"),
                            ("agent", "Agent"),
                            ("role", "Agent role"),
                            ("key", "Key"),
                            ("person", "Person"),
                            ("team", "Group"),
                            ("channel", "Notification channel"),
                            ("case", "Eval case"),
                        ],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                ("before", models.TextField(blank=True, verbose_name="before")),
                ("after", models.TextField(blank=True, verbose_name="after")),
            ],
            options={
                "verbose_name": "registry change",
                "verbose_name_plural": "registry changes",
                "db_table": "registry_change_log",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["tenant", "at"], name="change_log_time"),
                    models.Index(fields=["tenant", "name", "at"], name="change_log_subject"),
                ],
            },
        ),
        migrations.CreateModel(
            name="ConversationLog",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="time")),
                ("tenant", models.CharField(max_length=64, verbose_name="tenant")),
                ("nonce", models.CharField(default="", editable=False, max_length=16)),
                ("signature", models.CharField(editable=False, max_length=64, verbose_name="signature")),
                ("agent", models.CharField(max_length=64, verbose_name="agent")),
                ("user_id", models.CharField(blank=True, max_length=200, verbose_name="end user")),
                ("session_id", models.CharField(blank=True, max_length=200, verbose_name="session")),
                ("request_id", models.CharField(blank=True, max_length=200, verbose_name="request id")),
                ("model", models.CharField(blank=True, max_length=200, verbose_name="model")),
                ("input_tokens", models.IntegerField(blank=True, null=True, verbose_name="input tokens")),
                ("output_tokens", models.IntegerField(blank=True, null=True, verbose_name="output tokens")),
                ("duration_ms", models.FloatField(blank=True, null=True, verbose_name="duration (ms)")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("user", "User input"),
                            ("model", "Model output"),
                            ("tool", "Tool result"),
                            ("final", "Final answer"),
                        ],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("content", models.TextField(blank=True, verbose_name="content")),
                ("call_id", models.CharField(blank=True, max_length=36, verbose_name="call id")),
            ],
            options={
                "verbose_name": "conversation event",
                "verbose_name_plural": "conversation events",
                "db_table": "conversation_log",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["tenant", "at"], name="conversation_time"),
                    models.Index(fields=["tenant", "session_id", "at"], name="conversation_session"),
                    models.Index(fields=["request_id"], name="conversation_request"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Seal",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("table", models.CharField(max_length=40)),
                ("after_id", models.BigIntegerField()),
                ("last_id", models.BigIntegerField()),
                ("rows", models.TextField()),
                ("digest", models.CharField(max_length=64)),
            ],
            options={
                "db_table": "audit_seal",
                "default_permissions": (),
                "indexes": [models.Index(fields=["table", "number"], name="seal_by_table")],
            },
        ),
        migrations.CreateModel(
            name="ToolCallLog",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="time")),
                ("tenant", models.CharField(max_length=64, verbose_name="tenant")),
                ("nonce", models.CharField(default="", editable=False, max_length=16)),
                ("signature", models.CharField(editable=False, max_length=64, verbose_name="signature")),
                ("agent", models.CharField(max_length=64, verbose_name="agent")),
                ("user_id", models.CharField(blank=True, max_length=200, verbose_name="end user")),
                ("session_id", models.CharField(blank=True, max_length=200, verbose_name="session")),
                ("request_id", models.CharField(blank=True, max_length=200, verbose_name="request id")),
                ("model", models.CharField(blank=True, max_length=200, verbose_name="model")),
                ("input_tokens", models.IntegerField(blank=True, null=True, verbose_name="input tokens")),
                ("output_tokens", models.IntegerField(blank=True, null=True, verbose_name="output tokens")),
                ("duration_ms", models.FloatField(blank=True, null=True, verbose_name="duration (ms)")),
                ("call_id", models.CharField(max_length=36, verbose_name="call id")),
                ("trace_id", models.CharField(blank=True, max_length=32, verbose_name="trace id")),
                ("via", models.CharField(blank=True, max_length=20, verbose_name="entry point")),
                ("tool_name", models.CharField(blank=True, max_length=200, verbose_name="tool")),
                ("revision", models.IntegerField(blank=True, null=True, verbose_name="revision")),
                ("intent", models.TextField(blank=True, verbose_name="user's intent")),
                ("arguments", models.TextField(blank=True, verbose_name="arguments")),
                ("repairs", models.TextField(blank=True, verbose_name="repairs")),
                ("status", models.CharField(max_length=20, verbose_name="status")),
                ("error", models.TextField(blank=True, verbose_name="error")),
                ("result", models.TextField(blank=True, verbose_name="result summary")),
                ("attempts", models.IntegerField(default=0, verbose_name="attempts")),
                ("stages", models.TextField(blank=True, verbose_name="time per stage (ms)")),
                ("event", models.CharField(blank=True, max_length=20, verbose_name="event")),
                ("actor", models.CharField(blank=True, max_length=200, verbose_name="person")),
                ("note", models.TextField(blank=True, verbose_name="note")),
            ],
            options={
                "verbose_name": "tool call",
                "verbose_name_plural": "tool calls",
                "db_table": "tool_call_log",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["tenant", "at"], name="call_log_time"),
                    models.Index(fields=["tenant", "tool_name", "at"], name="call_log_tool"),
                    models.Index(fields=["call_id"], name="call_log_call"),
                    models.Index(fields=["request_id"], name="call_log_request"),
                    models.Index(
                        condition=models.Q(("session_id", ""), _negated=True),
                        fields=["tenant", "session_id", "at"],
                        name="call_log_session",
                    ),
                    models.Index(
                        condition=models.Q(("user_id", ""), _negated=True),
                        fields=["tenant", "user_id", "at"],
                        name="call_log_user",
                    ),
                ],
            },
        ),
    ]

from dataclasses import dataclass
from typing import Any

from gateway.egress.deadline import Deadline
from gateway.runners.base import Attempt, Ended, Outcome
from gateway.runners.sql.binding import Statement, Template
from gateway.runners.sql.pools import pool_of
from gateway.runners.sql.transaction import Transaction
from reach import strict_json
from registry.catalog import LiveService
from registry.definitions.targets import Query


class SqlRunner:
    def __init__(self, target: Query, service: LiveService) -> None:
        self.target, self.service = target, service
        self._template = Template(target.query, service.definition.database.dialect)

    def prepare(self, arguments: dict[str, Any]) -> "PreparedQuery":
        used = {name: arguments.get(name) for name in self._template.names}
        return PreparedQuery(self, used, self._template.bind(used))

    def is_healthy(self, deadline: Deadline) -> bool:
        return True


@dataclass(frozen=True)
class PreparedQuery:
    runner: SqlRunner
    arguments: dict[str, Any]
    statement: Statement

    def send(self, attempt: Attempt) -> Outcome:
        try:
            pool = pool_of(self.runner.service)
        except Ended as end:
            return end.outcome
        return Transaction(pool, self.statement, self.runner.target.max_rows, attempt).run()

    def describe(self) -> str:
        values = [f":{name} = {strict_json.dumps(value)}" for name, value in self.arguments.items()]
        return "\n".join([f"-- {self.runner.service.definition.name}", self.runner.target.query, "", *values]).strip()

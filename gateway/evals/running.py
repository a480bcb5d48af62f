"""Puts every case to search, or to a model."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gateway import discovery, offers, policy
from gateway.caller import Caller
from gateway.evals import judging
from gateway.evals.judging import Verdict
from reach.runtime import prompts
from reach.runtime.model import Model
from reach.runtime.toolbox import FOUND_A_TURN, MAX_OFFERED
from registry.catalog import LiveTool
from registry.definitions.cases import Case

AT_ONCE = 4
# For a first download of the embedding model.
PREPARING_SECONDS = 120


def searches(caller: Caller) -> bool:
    """Whether AgentRuntime would offer this agent's model only what a search finds."""
    return caller.agent.definition.discovery == "search" or len(policy.visible_tools(caller)) > MAX_OFFERED


def prepare_search(caller: Caller, cases: list[Case]) -> bool:
    """Whether embeddings take part. Waiting for them keeps the first cases from being ranked unlike the last."""
    return discovery.search(caller, cases[0].sentence, wait=PREPARING_SECONDS).semantic


def against_search(caller: Caller, cases: list[Case], top: int) -> list[Verdict]:
    return [judging.by_search(caller, case, top) for case in cases]


def against_model(caller: Caller, cases: list[Case], model: Model, system_prompt: str | None) -> list[Verdict]:
    """Raises ModelError: a case that was never answered says nothing of the tools."""

    def judge(case: Case, tools: list[dict[str, Any]]) -> Verdict:
        system = {"role": "system", "content": system_prompt or prompts.system_prompt(tools)}
        return judging.by_calls(
            caller, case, model.ask([system, {"role": "user", "content": case.sentence}], tools).calls
        )

    if searches(caller):
        offered = [offers.listed(_found(caller, case), "openai") for case in cases]
    else:
        offered = [offers.listed(policy.visible_tools(caller), "openai")] * len(cases)
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return list(threads.map(judge, cases, offered))


def _found(caller: Caller, case: Case) -> list[LiveTool]:
    tools = offers.with_standing_tools(caller, discovery.search(caller, case.sentence, FOUND_A_TURN).tools)
    # A case is one step, so the built-in tools, which lead to a second, are left out.
    return [tool for tool in tools if isinstance(tool, LiveTool)]

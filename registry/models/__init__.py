from registry.models.accounts import Account, Key, Role, Team
from registry.models.agents import Agent
from registry.models.cases import EvalCase
from registry.models.channels import Channel
from registry.models.grants import (
    ServiceGroupPermission,
    ServiceUserPermission,
    ToolGroupPermission,
    ToolUserPermission,
)
from registry.models.imports import ImportedOperation
from registry.models.keyring import Keyring
from registry.models.services import Service
from registry.models.tenants import Generation, Tenant
from registry.models.tools import Proposal, Publication, Revision, Tool

__all__ = [
    "Account",
    "Agent",
    "Channel",
    "EvalCase",
    "Generation",
    "ImportedOperation",
    "Key",
    "Keyring",
    "Proposal",
    "Publication",
    "Revision",
    "Role",
    "Service",
    "ServiceGroupPermission",
    "ServiceUserPermission",
    "Team",
    "Tenant",
    "Tool",
    "ToolGroupPermission",
    "ToolUserPermission",
]

"""Connect Four agents by self-play PPO. The names in `api.py` are the supported interface.

They are imported at first use, so that a command can handle Ctrl-C before torch starts to load.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from c4ppo.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # `from c4ppo import errors` asks here first, before it imports that module.
    if name.isidentifier() and not find_spec(f"c4ppo.{name}"):
        api = import_module("c4ppo.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'c4ppo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")

"""Where one user's settings and state live, and where Roost's own data files are."""

import os
from pathlib import Path


def settings_folder() -> Path:
    return _user_folder("XDG_CONFIG_HOME", ".config")


def state_folder() -> Path:
    return _user_folder("XDG_STATE_HOME", ".local/state")


def bundled(name: str) -> Path:
    """`themes` or `sample_pool`: inside the package when installed, at the top of a checkout otherwise."""
    package = Path(__file__).resolve().parent
    installed = package / "data" / name
    return installed if installed.is_dir() else package.parents[1] / name


def _user_folder(variable: str, fallback: str) -> Path:
    if home := os.environ.get("ROOST_HOME"):
        return Path(os.path.abspath(os.path.expanduser(home)))
    base = os.environ.get(variable, "")
    return (Path(base) if os.path.isabs(base) else Path.home() / fallback) / "roost"

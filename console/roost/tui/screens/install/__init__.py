"""The install wizard. It edits a plan file and shows the installer's pipeline, and decides nothing itself.

view       the to-do list, Back and Next; `steps` has the pages, which are built on `page`
session    the plan, and what was learnt from the hosts about it; `draft` keeps the plan between runs
questions  what SSH and sudo ask
"""

from roost.tui.screens.install.view import InstallView

__all__ = ["InstallView"]

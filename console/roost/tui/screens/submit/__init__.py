"""The submit form and the application forms."""

from roost.tui.screens.submit.general import SubmitView

__all__ = ["SubmitView"]

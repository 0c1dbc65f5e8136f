"""The pages, in the order of the to-do list."""

from roost.tui.screens.install.page import Page
from roost.tui.screens.install.steps.accounts import AccountsPage
from roost.tui.screens.install.steps.apply import ApplyPage
from roost.tui.screens.install.steps.home import HomePage
from roost.tui.screens.install.steps.hosts import HostsPage
from roost.tui.screens.install.steps.policy import PolicyPage
from roost.tui.screens.install.steps.review import ReviewPage
from roost.tui.screens.install.steps.roles import RolesPage
from roost.tui.screens.install.steps.survey import ConnectPage, FactsPage
from roost.tui.screens.install.steps.verify import VerifyPage

PAGES: tuple[type[Page], ...] = (
    HostsPage,
    ConnectPage,
    FactsPage,
    RolesPage,
    HomePage,
    AccountsPage,
    PolicyPage,
    ReviewPage,
    ApplyPage,
    VerifyPage,
)
REVIEW = PAGES.index(ReviewPage)

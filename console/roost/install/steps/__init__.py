"""The steps, in the order of work."""

from roost.install.step import Step
from roost.install.steps.certificates import Certificates
from roost.install.steps.daemons import Daemons
from roost.install.steps.existing_home import ExistingHome
from roost.install.steps.firewall import Firewall
from roost.install.steps.htcondor_daemons import HtcondorDaemons
from roost.install.steps.htcondor_move import HtcondorMove
from roost.install.steps.htcondor_settings import HtcondorSettings
from roost.install.steps.htcondor_software import HtcondorSoftware
from roost.install.steps.htcondor_tokens import HtcondorTokens
from roost.install.steps.local_accounts import LocalAccounts
from roost.install.steps.nfs_client import NfsClient
from roost.install.steps.nfs_server import NfsServer
from roost.install.steps.nis_client import NisClient
from roost.install.steps.nis_master import NisMaster
from roost.install.steps.packages import Packages
from roost.install.steps.service_account import ServiceAccount
from roost.install.steps.settings import Settings
from roost.install.steps.software import Software

_WORK: list[Step] = [
    Software(),
    ServiceAccount(),
    HtcondorSoftware(),  # it adds an account, which would leave the NIS maps stale
    ExistingHome(),
    NfsServer(),
    NfsClient(),
    LocalAccounts(),
    NisMaster(),
    NisClient(),
    Settings(),
    Certificates(),
    Daemons(),
    HtcondorSettings(),
    HtcondorTokens(),
    HtcondorMove(),
    HtcondorDaemons(),
]
STEPS: list[Step] = [Packages(_WORK), Firewall(_WORK), *_WORK]

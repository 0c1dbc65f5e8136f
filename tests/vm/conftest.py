import os
import shutil

import pytest

from tests.vm.guests import Network, has_image

collect_ignore_glob = ["test_*.py"]  # run only when named, as `make test-vm` does


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    needs = {"qemu-system-x86_64": "qemu-system-x86", "qemu-img": "qemu-utils", "ssh": "openssh-client"}
    if not has_image():
        needs |= {"mmdebstrap": "mmdebstrap", "apt-ftparchive": "apt-utils", "mke2fs": "e2fsprogs"}
        if os.geteuid() != 0:
            pytest.skip("building the guests' image needs root")
    if missing := [package for program, package in needs.items() if not shutil.which(program)]:
        pytest.skip(f"the guests need the packages {', '.join(missing)}")
    with Network(tmp_path_factory.mktemp("vm")) as network:
        yield network

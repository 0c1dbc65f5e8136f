"""A pytest plugin: with `--no-skips` a skip is a failure, so CI cannot pass by leaving tests out."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skip as a failure")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def _refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips"):
        path, line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"{path}:{line}: {reason} (--no-skips makes this a failure)"
    return report

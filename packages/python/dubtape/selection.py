"""Whether a run took in the whole suite. Only then may `dubtape prune --all` take an unused cassette for dead."""

import pytest

_NARROWING = (
    *("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise"),
    *("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"),
)


class Selection:
    def __init__(self) -> None:
        self._collected = 0
        self._left_any_out = False

    def leave_out(self) -> None:
        """For a test that runs without a scope, though it may have cassettes from a run with one."""
        self._left_any_out = True

    def pytest_itemcollected(self) -> None:
        self._collected += 1

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Plugins that shard a suite drop tests without saying so."""
        self._left_any_out |= len(session.items) < self._collected

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._left_any_out |= not report.passed

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._left_any_out |= not report.passed

    def is_whole(self, session: pytest.Session) -> bool:
        config = session.config
        named = {(config.invocation_params.dir / argument).resolve() for argument in config.args}
        usual = {(config.rootpath / path).resolve() for path in config.getini("testpaths") or ["."]}
        return (
            session.exitstatus == pytest.ExitCode.OK
            and not self._left_any_out
            and not any(config.getoption(option, None) for option in _NARROWING)
            and (config.args_source == pytest.Config.ArgsSource.TESTPATHS or usual <= named)
        )

"""200 tests that all begin with one request. Each then quotes its answer, so it misses if it got another test's."""

import pytest
from shop import ask


@pytest.mark.parametrize("order", range(120))
def test_refund(order):
    greeting = ask("Greet the customer.")
    assert ask(f"After {greeting!r}, refund order {order}.")


class TestStreams:
    @pytest.mark.parametrize("order", range(60))
    def test_status(self, order):
        greeting = ask("Greet the customer.")
        assert ask(f"After {greeting!r}, track order {order}.", stream=True)


@pytest.mark.parametrize("order", range(20))
def test_repeats(order):
    greetings = [ask("Greet the customer.") for _ in range(2)]
    assert ask(f"Choose among {greetings} for order {order}.")

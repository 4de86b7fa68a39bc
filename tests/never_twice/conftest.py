"""A module's tests share one lab and one provider, since there are hundreds of them."""

from contextlib import ExitStack

import pytest

from harness import Engine, Lab

pytest.register_assert_rewrite("never_twice.steps")


@pytest.fixture(scope="module")
def start_shared():
    """Gives the lab with these flags and its engine, and starts them at the first use."""
    started = {}
    with ExitStack() as stack:

        def start(*flags):
            if flags not in started:
                # Other tests send the same requests under the wire check, which is slow.
                lab = stack.enter_context(Lab(*flags, check_wire=False))
                lab.guest(step="1ms")
                engine = stack.enter_context(Engine(lab.config))
                stack.enter_context(engine.shared())
                started[flags] = lab, engine
            lab, engine = started[flags]
            lab.clear_property_rules()
            lab.clear_log()
            return lab, engine

        yield start

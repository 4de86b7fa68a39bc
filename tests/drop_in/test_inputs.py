"""We refuse what the bridged provider lets through only where vSphere would refuse it."""

import copy
import re

import pytest

from drop_in.bridged import bridged_engine, needs_bridged
from drop_in.inputs import ACCEPTED, REFUSED
from harness import Failed


@pytest.mark.parametrize("row", ACCEPTED.values(), ids=ACCEPTED)
def test_it_is_accepted_and_settles(site, resource, row):
    made = resource(row.token)
    warnings = made.up(site.program(row.program)).warnings
    if row.says:
        assert any(re.search(row.says, warning) for warning in warnings), warnings
    else:
        assert warnings == []
    assert made.refresh().op == made.preview().op == "same"


@pytest.mark.parametrize("row", REFUSED.values(), ids=REFUSED)
def test_it_is_refused_at_preview(site, resource, row):
    with pytest.raises(Failed, match=row.says):
        resource(row.token).preview(site.program(row.program))


@needs_bridged
def test_the_bridged_provider_previews_what_we_refuse(site):
    with bridged_engine(site.lab) as theirs, theirs.shared():
        for title, row in REFUSED.items():
            assert theirs.resource(row.token).preview(site.program(row.program)).op == "create", (
                title
            )


@needs_bridged
def test_what_the_bridged_provider_made_of_them_survives_a_switch(site, resource):
    changes = {}
    with bridged_engine(site.lab) as theirs, theirs.shared():
        for title, row in ACCEPTED.items():
            if row.unproven:
                continue
            program, ours = site.program(row.program), resource(row.token)
            ours.state = copy.deepcopy(theirs.create(row.token, program, ours.name).state)
            try:
                before = ours.preview(program).diff
                ours.refresh()
                changes[title] = before | ours.preview(program).diff
            except Failed as failure:
                changes[title] = str(failure)
    wrong = [f"{title}: {change}" for title, change in changes.items() if change]
    assert not wrong, "\n".join(wrong)

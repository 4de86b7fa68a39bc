"""What the tests of known behaviours have in common."""

DHCP = {"linuxOptions": {"hostName": "web", "domain": "example.test"}, "networkInterfaces": [{}]}
"""A customization that asks for an address by DHCP."""


def unexpected(warnings):
    """All but the announcement of what the program asks for."""
    asked = ("will restart", "will be powered off", "will detach the disk")
    return [warning for warning in warnings if not any(words in warning for words in asked)]


def up(resource, program, **options):
    """An `up` that warns only of what it is asked to do."""
    result = resource.up(program, **options)
    assert unexpected(result.warnings) == []
    return result


def assert_settled(lab, resource, may_warn=False):
    """Neither a refresh nor another `up` finds anything to do."""
    with lab.recording() as calls:
        results = [resource.refresh(), resource.up()]
    assert [(result.op, result.diff) for result in results] == [("same", {})] * 2
    assert calls.mutations == []
    assert may_warn or [result.warnings for result in results] == [[], []]

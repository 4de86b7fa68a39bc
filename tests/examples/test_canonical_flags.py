"""hvMode, eptRviMode and syncTimeWithHost stay quiet, however a program treats them."""

import json

import pytest

CANONICAL = {"hvMode": "hvAuto", "eptRviMode": "automatic", "syncTimeWithHost": True}

TYPESCRIPT = """
import * as vsphere from "@pulumi/vsphere";

const base = {{ resourcePoolId: "{pool}", clone: {{ templateUuid: "{template}" }} }};
const flags = {{ hvMode: "hvAuto", eptRviMode: "automatic", syncTimeWithHost: true }};
new vsphere.VirtualMachine("written", {{ ...base, ...flags }});
new vsphere.VirtualMachine("ignored", base, {{ ignoreChanges: {ignored} }});
"""

PYTHON = """
import pulumi
import pulumi_vsphere as vsphere

base = dict(resource_pool_id="{pool}", clone=dict(template_uuid="{template}"))
flags = dict(hv_mode="hvAuto", ept_rvi_mode="automatic", sync_time_with_host=True)
vsphere.VirtualMachine("written", **base, **flags)
vsphere.VirtualMachine("ignored", **base, opts=pulumi.ResourceOptions(ignore_changes={ignored}))
"""


@pytest.mark.parametrize(
    ("file", "text", "stock_sdk"),
    [("index.ts", TYPESCRIPT, False), ("program.py", PYTHON, False), ("program.py", PYTHON, True)],
    ids=["typescript", "python", "python on the stock SDK"],
)
def test_written_out_ignored_and_no_longer_ignored(lab, new_stack, tmp_path, file, text, stock_sdk):
    def write(ignored):
        source = text.format(
            pool=lab.pool_id, template=lab.template_uuid, ignored=json.dumps(ignored)
        )
        (tmp_path / file).write_text(source)

    def assert_quiet():
        assert stack.refresh().changes == stack.up().changes == {}
        assert lab.mutations() == []
        for state in map(stack.resources().get, ("written", "ignored")):
            for side in ("inputs", "outputs"):
                assert {name: state[side][name] for name in CANONICAL} == CANONICAL

    write(list(CANONICAL))
    stack = new_stack(tmp_path / file, stock_sdk=stock_sdk)
    assert stack.up().changes == {"written": "create", "ignored": "create"}
    lab.mark()
    assert_quiet()
    stack.import_state(stack.export())
    assert_quiet()
    write([])
    assert_quiet()

"""Tasks that are refused, wait or take long, and replies that come from a proxy."""

import pytest

from harness import Failed, wait_until
from real_servers.checks import assert_settled, up


def wait_for_message(engine, text, kinds=("status",)):
    def is_shown():
        return any(log.kind in kinds and text in log.message for log in engine.logs)

    wait_until(is_shown, f"a message with {text!r}", timeout=10)


def test_case_58_any_other_question_is_shown_and_left_to_the_user(lab, engine, vm, clone):
    lab.control("POST", "/question", vm="web")
    running = engine.start(vm.up, clone(), preview=False)
    lab.wait_for_request("PowerOnVM_Task")
    live = lab.find("DC0/vm/web")
    question = wait_until(lambda: live.runtime.question, "the question")
    try:
        wait_for_message(engine, "moved or copied", kinds=("status", "warning"))
    finally:
        live.AnswerVM(question.id, "2")
        running.result()
    assert "AnswerVM" not in lab.mutations()
    assert lab.describe("web")["powerState"] == "poweredOn"


def test_case_61_a_refused_power_on_is_tried_again(lab, vm, clone):
    up(vm, clone("busy-template"))
    up(vm, clone("busy-template", memory=1024))
    assert [boot["memory"] for boot in lab.boots("web")] == [2048, 1024]


def test_case_61_so_is_one_that_restores_power(lab, vm, clone):
    up(vm, clone("busy-template"))
    lab.fault("task-error", method="ReconfigVM_Task", fault="InvalidArgument")
    with pytest.raises(Failed):
        vm.up(clone("busy-template", memory=1024))
    assert [boot["memory"] for boot in lab.boots("web")] == [2048, 2048]


def test_case_61_the_refusal_may_come_from_the_call_itself(lab, vm, clone):
    program = clone()
    lab.fault("fault", method="PowerOnVM_Task", fault="InvalidState")
    up(vm, program)
    assert (lab.faults_fired(), lab.describe("web")["powerState"]) == (1, "poweredOn")


def test_case_67_a_burst_of_conflicts_is_waited_out(lab, vm, clone):
    up(vm, clone("contended-template"))
    lab.mark()
    up(vm, clone("contended-template", memory=1024))
    assert [boot["memory"] for boot in lab.boots("web")] == [2048, 1024]
    assert 1 < lab.mutations().count("ReconfigVM_Task") < 12


def test_case_69_a_reply_from_a_proxy_proves_nothing(lab, engine, clone):
    program = clone()
    lab.fault("lost-reply", method="CloneVM_Task", status=504)
    lab.fault("lost-reply", method="PowerOnVM_Task", status=503)
    vm = engine.create("VirtualMachine", program)
    assert lab.faults_fired() == 2
    assert lab.mutations().count("CloneVM_Task") == lab.describe(vm.id)["powerOns"] == 1

    category = {"name": "tier", "cardinality": "SINGLE", "associableTypes": ["VirtualMachine"]}
    made = engine.create("TagCategory", category)
    lab.fault("503", method="GET", path="tagging/category", status=404, count=-1)
    with pytest.raises(Failed, match="404"):
        made.refresh()
    assert made.state is not None


@pytest.mark.parametrize("method", ["CloneVM_Task", "RelocateVM_Task"])
def test_a_long_task_says_that_it_is_queued_and_then_how_far_it_is(
    lab, engine, vm, clone, vsan_id, method
):
    if method == "RelocateVM_Task":
        up(vm, clone())
    program = clone(datastoreId=vsan_id)
    lab.fault("hold", method=method, queued=True)
    running = engine.start(vm.up, program, preview=False)
    try:
        wait_for_message(engine, "queued")
        for percent in (37, 82):
            lab.control("POST", "/tasks/progress", percent=percent)
            wait_for_message(engine, f"{percent}%")
    finally:
        lab.release_tasks()
    result = running.result()
    assert result.warnings == []
    assert not any("queued" in line and "%" in line for line in result.status)
    assert_settled(lab, vm)

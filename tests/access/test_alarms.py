import pytest
from pyVmomi import vim

from harness import Failed

RISING = {"startState": "yellow", "finalState": "red"}
DOWN = {
    "objectType": "HostSystem",
    "operator": "isEqual",
    "statePath": "runtime.connectionState",
    "red": "notResponding",
}
BUSY = {"objectType": "HostSystem", "operator": "isAbove", "metricCounterId": 2, "red": 9000}
LINK_LOST = {
    "eventTypeId": "esx.problem.net.redundancy.lost",
    "objectType": "hostSystem",
    "status": "red",
    "comparisons": [{"attributeName": "userName", "operator": "notEqualTo", "value": "root"}],
}


@pytest.fixture
def program(lab):
    return {
        "name": "pulumi-test-a",
        "description": "Host trouble",
        "entityId": lab.datacenter_id,
        "entityType": "Datacenter",
        "stateExpressions": [DOWN],
        "emailActions": [RISING | {"to": "ops@example.test", "subject": "<down>"}],
    }


def spec_of(info, **changes):
    fields = (
        "name",
        "description",
        "enabled",
        "expression",
        "action",
        "actionFrequency",
        "setting",
    )
    return vim.alarm.AlarmSpec(**{name: getattr(info, name) for name in fields} | changes)


def triggering(action, *transitions):
    specs = [
        vim.alarm.AlarmTriggeringAction.TransitionSpec(
            startState=start, finalState=final, repeats=False
        )
        for start, final in transitions
    ]
    flags = dict.fromkeys(("green2yellow", "yellow2red", "red2yellow", "yellow2green"), False)
    return vim.alarm.AlarmTriggeringAction(action=action, transitionSpecs=specs, **flags)


@pytest.mark.vcenter
def test_alarm(lab, lifecycle, program):
    def verify(alarm):
        info = lab.object("Alarm", alarm.id).info
        assert (info.name, info.entity._moId) == (alarm.program["name"], lab.datacenter_id)
        if info.name == "pulumi-test-a":
            (state,), (mail,) = info.expression.expression, info.action.action
            assert (info.enabled, state.red, state.yellow) == (True, "notResponding", None)
            assert (mail.action.toList, mail.action.subject) == ("ops@example.test", "<down>")
            return
        assert isinstance(info.expression, vim.alarm.AndAlarmExpression)
        assert not info.enabled
        (state, metric), (trap, operation) = info.expression.expression, info.action.action
        assert (state.yellow, state.red) == ("disconnected", None)
        assert (metric.red, metric.redInterval, metric.yellow) == (9000, 300, None)
        assert trap.transitionSpecs[0].repeats
        assert [argument.value for argument in operation.action.argument] == [0, False]

    def drift(alarm):
        live = lab.object("Alarm", alarm.id)
        live.ReconfigureAlarm(spec_of(live.info, enabled=True, action=None))

    update = {
        "name": "pulumi-test-b",
        "enabled": False,
        "expressionOperator": "and",
        "stateExpressions": [DOWN | {"red": None, "yellow": "disconnected"}],
        "metricExpressions": [BUSY | {"redInterval": 300}],
        "emailActions": None,
        "snmpActions": [RISING | {"repeat": True}],
        "advancedActions": [RISING | {"name": "EnterMaintenanceMode_Task"}],
    }
    lifecycle("Alarm", program, update=update, drift=drift, verify=verify)


def test_event_alarm(lab, lifecycle, program):
    def verify(alarm):
        events = lab.object("Alarm", alarm.id).info.expression.expression
        assert [(e.status, e.objectType, len(e.comparisons)) for e in events] == [
            (e["status"], vim.HostSystem, len(e["comparisons"] or []))
            for e in alarm.program["eventExpressions"]
        ]

    def drift(alarm):
        live = lab.object("Alarm", alarm.id)
        info = live.info
        info.expression.expression[0].status = "yellow"
        live.ReconfigureAlarm(spec_of(info))

    recovered = LINK_LOST | {"eventTypeId": "esx.clear", "status": "green", "comparisons": None}
    lifecycle(
        "Alarm",
        program | {"stateExpressions": None, "eventExpressions": [LINK_LOST, recovered]},
        update={"eventExpressions": [recovered]},
        drift=drift,
        verify=verify,
    )


def test_what_others_added_to_an_alarm_survives(lab, engine, program):
    alarm = engine.create("Alarm", program)
    live = lab.object("Alarm", alarm.id)
    action, setting = (
        live.info.action,
        vim.alarm.AlarmSetting(toleranceRange=5, reportingFrequency=60),
    )
    mail = vim.action.SendEmailAction(toList="boss@example.test", ccList="", subject="", body="")
    action.action.append(
        triggering(vim.action.RunScriptAction(script="/bin/page"), ("yellow", "red"))
    )
    action.action.append(triggering(mail, ("yellow", "red"), ("red", "yellow")))
    live.ReconfigureAlarm(spec_of(live.info, action=action, setting=setting, actionFrequency=600))
    alarm.refresh()
    assert alarm.preview().op == "same"

    alarm.up(program | {"emailActions": None})
    info = live.info
    script, *mails = info.action.action
    assert script.action.script == "/bin/page"
    assert [(m.action.toList, m.transitionSpecs[0].finalState) for m in mails] == [
        ("boss@example.test", "red"),
        ("boss@example.test", "yellow"),
    ]
    assert (info.setting.toleranceRange, info.actionFrequency) == (5, 600)


def test_a_built_in_alarm_can_be_found_imported_and_disabled(lab, engine):
    root = lab.content.rootFolder
    live = lab.content.alarmManager.GetAlarm(root)[0]
    before = live.info
    found = engine.invoke(
        "getAlarm", {"name": before.name, "entityId": root._moId, "entityType": "Folder"}
    )
    assert (found["id"], found["description"], found["enabled"]) == (
        live._moId,
        before.description,
        True,
    )
    assert len(found["eventExpressions"]) == len(before.expression.expression)

    alarm = engine.import_("Alarm", found["id"])
    assert alarm.preview().op == "same"
    alarm.up(alarm.program | {"enabled": False})
    assert (live.info.enabled, str(live.info.expression)) == (False, str(before.expression))


def test_an_alarm_goes_with_its_entity(lab, engine, program):
    folder = lab.find("DC0/host").CreateFolder("rack")
    place = {"entityId": folder._moId, "entityType": "folder"}
    lab.fault("lost-reply", method="CreateAlarm")
    alarm = engine.create("Alarm", program | place)
    assert lab.mutations() == ["CreateAlarm"]
    found = engine.invoke("getAlarm", place | {"name": program["name"]})
    assert (found["id"], found["stateExpressions"]) == (alarm.id, [DOWN | {"yellow": ""}])
    lab.wait(folder.Destroy_Task())
    assert alarm.refresh().op == "delete"


def test_moving_an_alarm_frees_its_name_first(engine, program):
    alarm = engine.create("Alarm", program)
    elsewhere = program | {"entityId": "domain-c28", "entityType": "ClusterComputeResource"}
    with pytest.raises(Failed, match=f"pulumi import .* '{alarm.id}'"):
        engine.create("Alarm", program, "second")
    with pytest.raises(Failed, match="name conflict"):
        engine.create("Alarm", elsewhere, "third")
    assert alarm.up(elsewhere).delete_before_replace


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stateExpressions": None}, "needs an entry"),
        ({"entityId": "DC0"}, "entityId .*getDatacenter"),
        ({"advancedActions": [RISING]}, r"advancedActions\[0\].name is required"),
        (
            {"eventExpressions": [LINK_LOST | {"status": "blue"}]},
            r"eventExpressions\[0\].status must be",
        ),
    ],
)
def test_bad_alarms_are_refused_at_preview(engine, program, change, message):
    with pytest.raises(Failed, match=message):
        engine.resource("Alarm", "bad").preview(program | change)

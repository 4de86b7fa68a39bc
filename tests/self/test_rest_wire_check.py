"""The REST wire check finds each kind of fault, in requests and in the lab's replies."""

import json

import pytest

from harness import Lab
from harness.rest_wire import check_rest
from harness.wire import WireError

CLASSES = "/api/vcenter/namespace-management/virtual-machine-classes"
CLASS = {"id": "small", "cpu_count": 2, "memory_MB": 512}
CATEGORIES = "/rest/com/vmware/cis/tagging/category"
CATEGORY = {"name": "a", "description": "", "cardinality": "SINGLE", "associable_types": []}
DEPOTS = "/api/esx/settings/depots/offline"
ZONE = "/api/vcenter/consumption-domains/zones/hall"


def entry(verb, target, body=None, reply=None, status=0):
    body, reply = ("" if part is None else json.dumps(part) for part in (body, reply))
    return {"method": verb, "target": target, "body": body, "reply": reply, "replyStatus": status}


def test_what_fits_passes():
    entries = [
        entry("POST", CLASSES, CLASS, None, 204),
        entry("POST", CATEGORIES, {"create_spec": CATEGORY}, {"value": "id"}, 200),
        entry("GET", f"{CLASSES}/a", None, {"error_type": "NOT_FOUND", "messages": []}, 404),
    ]
    for major in 7, 8, 9:
        assert check_rest(entries, major) is None


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (entry("GET", "/api/vcenter/nothing"), "no such operation"),
        (entry("PUT", f"{CLASSES}/small", CLASS), "no such operation"),
        (entry("POST", f"{CATEGORIES}/id:1?~action=polish"), "no such operation"),
        (entry("POST", DEPOTS, {"source_type": "PULL"}), "no such operation"),
        (entry("PUT", "/rest/com/vmware/content/library/item/data/1/a"), "no such operation"),
        (entry("GET", f"{CLASSES}?page=2"), "the query takes no page"),
        (entry("GET", "/rest/com/vmware/content/library/item"), "the query needs library_id"),
        (entry("POST", CLASSES, CLASS | {"memory_mb": 1}), "it is spelled memory_MB"),
        (entry("PATCH", f"{CLASSES}/small", CLASS), "has no field id"),
        (entry("POST", CLASSES, CLASS | {"cpu_count": "2"}), "its type is integer"),
        (entry("POST", CLASSES, CLASS | {"cpu_count": True}), "its type is integer"),
        (entry("POST", CLASSES, CLASS | {"cpu_count": None}), "cpu_count is required"),
        (entry("POST", CATEGORIES, CATEGORY), "create_spec is required"),
        (entry("POST", CATEGORIES, {"create_spec": CATEGORY | {"cardinality": "one"}}), "none of"),
        (entry("GET", ZONE, None, {}, 200), "the lab's reply.description is required"),
        (entry("GET", CATEGORIES, None, [], 200), "the lab's reply is"),
        (entry("GET", ZONE, None, {"error": "no"}, 404), "none of vCenter's errors"),
    ],
)
def test_what_does_not_fit_fails(wrong, message):
    with pytest.raises(WireError, match=message):
        check_rest([wrong], 8)


def test_the_version_counts():
    check_rest([entry("GET", ZONE)], 8)
    with pytest.raises(WireError, match="no such operation"):
        check_rest([entry("GET", ZONE)], 7)


def test_a_tasks_result_has_the_type_of_the_call_that_began_it():
    started = entry("POST", f"{DEPOTS}?vmw-task=true", {"source_type": "PULL"}, "1", 200)
    ended = entry("GET", "/api/cis/tasks/1", None, {"status": "SUCCEEDED", "result": {}}, 200)
    with pytest.raises(WireError, match="result.depot is required"):
        check_rest([started, ended], 8)


@pytest.mark.parametrize("finish", [lambda _: None, Lab.clear_log], ids=["end", "cleared"])
def test_no_call_escapes_a_lab(finish):
    def run():
        with Lab(check_wire=False) as lab:
            lab.rest("POST", CLASSES, CLASS | {"colour": "red"})
            finish(lab)

    with pytest.raises(WireError, match="has no field colour"):
        run()

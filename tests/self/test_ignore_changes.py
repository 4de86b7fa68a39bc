import pytest

from harness.ignore_changes import with_ignored

OLD = {"memory": 1, "disks": [{"size": 1}, {"size": 2}], "extraConfig": {"a.b": "old"}}
NEW = {"cpus": 2, "disks": [{"size": 3}, {"size": 4}], "extraConfig": {"a.b": "new", "c": "new"}}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("memory", NEW | {"memory": 1}),
        ("cpus", {key: value for key, value in NEW.items() if key != "cpus"}),
        ("disks[1].size", NEW | {"disks": [{"size": 3}, {"size": 2}]}),
        ("disks[*].size", NEW | {"disks": OLD["disks"]}),
        ("disks[2]", NEW),
        ('extraConfig["a.b"]', NEW | {"extraConfig": {"a.b": "old", "c": "new"}}),
        ("*", OLD),
    ],
)
def test_the_old_value_is_put_back(path, expected):
    assert with_ignored(NEW, OLD, [path]) == expected

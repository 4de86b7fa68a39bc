import pytest
from pulumi.runtime.proto import provider_pb2 as rpc

from harness import Failed, Secret, plain, schema
from harness.values import decode


def test_the_settings_come_back_as_one_secret(lab, engine):
    token = schema()["provider"]["methods"]["terraformConfig"]
    with engine.provider() as provider:
        reply = provider.call("Call", rpc.CallRequest(tok=token))
        with pytest.raises(Failed, match="there is no method"):
            provider.call("Call", rpc.CallRequest(tok="pulumi:providers:vsphere/other"))

    result = decode(getattr(reply, "return"))["result"]
    assert isinstance(result, Secret)
    expected = {
        "vsphere_server": lab.address,
        "user": lab.user,
        "password": lab.password,
        "allow_unverified_ssl": True,
    }
    assert expected.items() <= plain(result).items()
    # Terraform refuses a setting that its provider does not have.
    assert not {"allow_restart", "version"} & set(plain(result))
    assert lab.requests() == []

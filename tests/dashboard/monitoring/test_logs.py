import logging

import pytest

from dashboard.monitoring.logs import Redacting, redact

SECRET = "s3cretS3cret-s3cret_s3cret.s3cret"


@pytest.mark.parametrize(
    "line",
    [
        "Cannot connect to redis://:{}@cache:6379/0",
        "postgresql://ringside:p@{}@db/ringside",
        "host=db password={} user=ringside",
        "{{'Authorization': 'Bearer {}'}}",
        "Authorization: Token {}",
        "unknown ringside_{}0123456789",
        "GET /accounts/oidc/callback/?state=1&code={}",
        '{{"client_secret": "{}"}}',
        '{{"id_token":"{}"}}',
        # A YAML error quotes the line of the kubeconfig.
        "    token: {}",
        "    client-key-data: {}",
    ],
)
def test_credentials_are_masked(line):
    masked = redact(line.format(SECRET.replace(".", "") if "ringside_" in line else SECRET))
    assert "3cret" not in masked
    assert "***" in masked


@pytest.mark.parametrize(
    "line",
    ["https://127.0.0.1:6443/api/v1/pods?limit=500", "The continue token: expired", "ringside_sync_age_seconds 3"],
)
def test_the_rest_is_kept(line):
    assert redact(line) == line


def test_tracebacks_are_masked_too():
    error = OSError(f"redis://:{SECRET}@cache")
    record = logging.makeLogRecord({"msg": "failed", "exc_info": (OSError, error, None)})
    assert Redacting().format(record) == "failed\nOSError: redis://:***@cache"

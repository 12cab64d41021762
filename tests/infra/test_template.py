import json
import subprocess
from fnmatch import fnmatchcase

import pytest

from tests.support.judges import ROOT, program
from tests.support.memory import Watched
from tests.support.templates import cache_key, grants, properties, template
from tests.support.world import HOST, World
from waypost.config import Config
from waypost.releases.rollback import remove, rollback
from waypost.settings.policy import Policy

RESOURCES = template()["Resources"]
BUCKET = "${BucketName}"
READABLE = {f"{BUCKET}/{folder}/*" for folder in ("sites", "exports", "built")}


@pytest.fixture(scope="module")
def probed(sam_tools):
    return json.loads(
        sam_tools("python", ROOT / "tests/infra/sam_probe.py", ROOT / "infra/template.yaml")
    )


def test_cfn_lint_passes_after_the_transform_and_would_see_a_cycle(probed, sam_tools, tmp_path):
    text = json.dumps(probed["transformed"])
    (tmp_path / "good.json").write_text(text)
    (tmp_path / "cycle.json").write_text(
        text.replace(":::${BucketName}/built", ":::${Bucket}/built")
    )
    # W1028 is about a needless Fn::If that SAM itself writes into the local API.
    files = tmp_path / "good.json", ROOT / "infra/pipeline-role.yaml"
    assert sam_tools("cfn-lint", "--ignore-checks=W1028", "--template", *files) == ""
    assert "Circular" in sam_tools("cfn-lint", tmp_path / "cycle.json", check=False)


def test_sam_local_finds_the_route_and_the_variables(probed):
    assert probed["routes"] == [["$default", "LocalFunction", None]]
    local = Config.from_env(probed["variables"]["LocalFunction"])
    assert (local.store, local.local, local.host_header) == ("demo", True, "host")
    # sam overrides only the variables that the template declares.
    overrides = json.loads((ROOT / "infra/local.json").read_text())["Parameters"]
    for name in ("HttpFunction", "BuilderFunction"):
        assert overrides.keys() <= probed["variables"][name].keys()
    deployed = Config.from_env(probed["variables"]["HttpFunction"])
    assert (deployed.host_header, deployed.local, deployed.origin_secrets) == (
        "x-forwarded-host",
        False,
        (),
    )


def test_a_guided_deploy_can_take_the_defaults(probed):
    assert probed["unauthenticated"] == []
    parameters = template()["Parameters"]
    assert [
        name for name, each in parameters.items() if "Default" not in each or each.get("NoEcho")
    ] == ["BucketName"]


def test_no_api_is_deployed(probed):
    resources = probed["transformed"]["Resources"]
    local = [
        each for name, each in resources.items() if "ApiGateway" in each["Type"] or "Local" in name
    ]
    assert len(local) >= 4
    assert {each["Condition"] for each in local} == {"NeverOnAws"}


def test_the_host_is_in_the_cache_key_of_every_behaviour():
    assert cache_key()["HeadersConfig"] == {
        "HeaderBehavior": "whitelist",
        "Headers": ["x-forwarded-host"],
    }
    assert cache_key()["CookiesConfig"] == {"CookieBehavior": "none"}
    assert properties("CachePolicy")["CachePolicyConfig"]["MaxTTL"] >= 604_800
    config = properties("Distribution")["DistributionConfig"]
    for behaviour in [*config["CacheBehaviors"], config["DefaultCacheBehavior"]["If"][2]]:
        assert behaviour["CachePolicyId"] == {"Ref": "CachePolicy"}
        assert behaviour["FunctionAssociations"][0]["EventType"] == "viewer-request"
    patterns = [behaviour["PathPattern"] for behaviour in config["CacheBehaviors"]]
    assert patterns == template()["Outputs"]["PathPatterns"]["Value"].split()
    for path in ("/robots.txt", "/sitemap.xml", "/sitemap-a-1.xml.gz", *Policy().old_sitemaps):
        assert any(fnmatchcase(path, pattern) for pattern in patterns)


def test_each_caller_gets_both_invoke_permissions_and_only_a_secret_opens_the_url():
    callers = {}
    for each in RESOURCES.values():
        if each["Type"] == "AWS::Lambda::Permission":
            given = each["Properties"]
            assert "SourceArn" in given or each["Condition"] == "HasSecret"
            callers.setdefault((each["Condition"], str(given.get("SourceArn"))), set()).add(
                given["Action"]
            )
    assert list(callers.values()) == [{"lambda:InvokeFunctionUrl", "lambda:InvokeFunction"}] * 6
    assert properties("HttpUrl")["AuthType"] == {"If": ["HasSecret", "NONE", "AWS_IAM"]}


@pytest.mark.parametrize("name", ["Http", "Builder"])
def test_the_functions_cannot_write_to_sites(name):
    expected = {
        "s3:ListBucket": {BUCKET},
        "s3:GetObject": READABLE,
        "s3:PutObject": {f"{BUCKET}/built/*"},
        "logs:CreateLogStream": {f"{name}Logs.Arn"},
        "logs:PutLogEvents": {f"{name}Logs.Arn"},
    }
    if name == "Builder":
        expected["s3:DeleteObject"] = {f"{BUCKET}/built/*"}
        expected["lambda:InvokeFunction"] = {
            properties("BuilderFunction")["FunctionName"]["Sub"].rpartition(":")[2]
        }
        expected["sqs:SendMessage"] = {"FailedEvents.Arn"}
    assert grants(properties(f"{name}Role")) == expected
    assert "ManagedPolicyArns" not in properties(f"{name}Role")
    assert properties(f"{name}Function")["Role"] == {"GetAtt": f"{name}Role.Arn"}


def test_the_pipeline_role_is_enough_for_one_host_and_reaches_no_other(world):
    role = template("pipeline-role.yaml")["Resources"]["Role"]["Properties"]
    listable = role["Policies"][0]["PolicyDocument"]["Statement"][0]["Condition"]["StringLike"][
        "s3:prefix"
    ]
    allowed = grants(role) | {
        "s3:ListBucket": [each["Sub"] if isinstance(each, dict) else each for each in listable]
    }
    actions = {
        "read": "GetObject",
        "open": "GetObject",
        "put": "PutObject",
        "swap": "PutObject",
        "delete": "DeleteObject",
    }

    def may(method, key):
        patterns = allowed[f"s3:{actions.get(method, 'ListBucket')}"]
        return any(
            fnmatchcase(key, p.replace("${Host}", HOST).removeprefix(f"{BUCKET}/"))
            for p in patterns
        )

    world.store.put("sites/_defaults.toml", b"")
    pipeline = World(Watched(world.store))
    for path in ("/a", "/b"):
        pipeline.publish({"site.toml": "", "a.txt": [path], "b.txt": ["/c"]}, section="all")
    rollback(pipeline.context, HOST, None, None)
    remove(pipeline.context, HOST, None)
    assert [call for call in pipeline.store.calls if not may(*call)] == []
    for key in (f"sites/{HOST}.au/a.txt", "built/other.example/state.json", "sites/"):
        assert not any(may(method, key) for method in (*actions, "items"))
    assert not may("put", "sites/_defaults.toml")


def test_the_bucket_is_private_kept_and_never_expires_a_live_object():
    assert RESOURCES["Bucket"]["DeletionPolicy"] == "Retain"
    bucket = properties("Bucket")
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["VersioningConfiguration"] == {"Status": "Enabled"}
    assert not any("ExpirationInDays" in rule for rule in bucket["LifecycleConfiguration"]["Rules"])


def test_the_alarms_watch_metrics_that_the_functions_write():
    namespace = template()["Globals"]["Function"]["Environment"]["Variables"][
        "WAYPOST_METRICS_NAMESPACE"
    ]
    alarms = [each["Properties"] for each in RESOURCES.values() if each["Type"].endswith("::Alarm")]
    ours = {alarm["MetricName"] for alarm in alarms if alarm["Namespace"] == namespace}
    assert ours == {"Refusals", "BuildFailures", "ServerErrors"}


@pytest.mark.parametrize(
    ("headers", "host"),
    [
        ({"host": {"value": "Example.com"}}, "example.com"),
        (
            {
                "host": {"value": "a.example"},
                "x-forwarded-host": {"value": "b", "multiValue": [{"value": "c"}]},
            },
            "a.example",
        ),
        ({"x-forwarded-host": {"value": "b.example"}}, ""),
    ],
)
def test_the_cloudfront_function_overwrites_what_the_viewer_claims(headers, host):
    code = properties("HostFunction")["FunctionCode"]
    assert code == (ROOT / "infra/viewer-request.js").read_text()
    event = {
        "version": "1.0",
        "request": {"method": "GET", "uri": "/robots.txt", "headers": headers},
    }
    script = f"{code}\nconsole.log(JSON.stringify(handler({json.dumps(event)})))"
    request = json.loads(subprocess.check_output([program("node"), "-e", script]))
    assert request == {
        **event["request"],
        "headers": {**headers, "x-forwarded-host": {"value": host}},
    }

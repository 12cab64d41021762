"""The CLI's real calls, judged against the roles of pipeline-role.yaml."""

from tests.deploy.iam import denied, s3
from tests.deploy.ministack import Stack
from tests.support.judges import ROOT
from tests.support.servers import waypost
from tests.support.world import HOST

BUCKET = "pipeline"


def test_each_role_is_enough_for_one_host_and_reaches_no_other(aws, tmp_path):
    given = {"BucketName": BUCKET, "Host": HOST, "Subject": "main", "CheckSubject": "pull"}
    cloudformation = aws.client("cloudformation")
    cloudformation.create_stack(
        StackName="roles",
        TemplateBody=(ROOT / "infra/pipeline-role.yaml").read_text(),
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in given.items()],
        Capabilities=["CAPABILITY_IAM"],
    )
    waiter = cloudformation.get_waiter("stack_create_complete")
    waiter.wait(StackName="roles", WaiterConfig={"Delay": 1})
    aws.client("s3").create_bucket(Bucket=BUCKET)
    aws.client("s3").put_object(Bucket=BUCKET, Key="sites/_defaults.toml", Body=b"")

    def run(role, command, *arguments, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.txt").write_text(text)
        env = {**aws.recording, "RECORDED_CALLER": role, "WAYPOST_STORE": f"s3://{BUCKET}"}
        done = waypost(command, HOST, *arguments, env=env, cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    parts = "a.txt", "b.txt", "--section", "all"
    run("Role", "publish", *parts, a="/a", b="/b")
    run("Role", "publish", "a.txt", "--section", "all", a="/c")
    run("CheckRole", "check", "robots.txt", *parts, robots="User-agent: *\nDisallow: /x")
    run("Role", "rollback")
    run("Role", "remove")

    stack, marker = Stack(aws, "roles"), s3("PutObject", BUCKET, f"built/_indexnow/{HOST}")
    foreign = [
        s3(action, BUCKET, key)
        for action in ("GetObject", "PutObject", "DeleteObject", "ListBucket")
        for key in (f"sites/{HOST}.au/a.txt", f"built/_indexnow/{HOST}.au", "built/a.test/x")
    ]
    foreign += [
        s3("ListBucket", BUCKET, "sites/"),
        s3("PutObject", BUCKET, "sites/_defaults.toml"),
        s3("DeleteObject", BUCKET, f"built/{HOST}/state.json"),
    ]
    publishes = [*aws.calls("Role"), marker]
    writes = [call for call in publishes if call.action in ("s3:PutObject", "s3:DeleteObject")]
    assert denied(
        (stack.policy("Role"), publishes + foreign),
        (stack.policy("CheckRole"), aws.calls("CheckRole") + foreign + writes),
    ) == [foreign, foreign + writes]

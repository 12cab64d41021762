"""Turn S3 events and the schedule into builds: an invocation for each large section.

An event only says where to look. What is built comes from the store, so an event that is
lost, late or doubled changes nothing but timing.
"""

import json
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote_plus

import botocore.session
from botocore.config import Config as ClientConfig
from botocore.exceptions import BotoCoreError, ClientError

from waypost.config import Config
from waypost.errors import Misuse, Refusal, StoreError
from waypost.hosts import is_site
from waypost.keys import DEFAULTS_KEY, SITES, section_of, why_stray
from waypost.limits import LAMBDA_CEILING
from waypost.logs import Log, log_report
from waypost.releases.commit import commit_settings
from waypost.releases.prune import prune
from waypost.releases.sync import sync_section
from waypost.releases.updater import StateUpdater
from waypost.reports import Report
from waypost.sections.context import BuildContext
from waypost.state.jobs import jobs
from waypost.state.snapshots import all_hosts
from waypost.stores.locations import open_store

Event = dict[str, Any]
_HOSTS_PER_INVOCATION = 100


class Dispatcher:
    def __init__(self, config: Config) -> None:
        self._log = Log(config.metrics_namespace)
        store = open_store(config.store)
        on_report = partial(log_report, self._log)
        self._context = BuildContext(store, "builder", LAMBDA_CEILING, on_report=on_report)
        self._is_s3 = store.location.startswith("s3://")
        self._prefix = "".join(store.location.split("/", 3)[3:]) if self._is_s3 else ""

    def __call__(self, event: Event, context: Any) -> Event:
        tasks = list(self._tasks(event))
        failures = []
        # The first is done here. The list grows by whatever cannot be handed on.
        here = tasks[:1] + [task for task in tasks[1:] if not self._hand_on(task, context)]
        for task in here:
            for host in task.get("hosts", [None]):
                try:
                    more = self._run(host, task.get("section"))
                except StoreError as error:
                    self._log.failure(host, error)
                    failures.append(error)
                else:
                    here += [each for each in more if not self._hand_on(each, context)]
        if failures:
            # So that Lambda tries again, and then sends the event to the failure queue.
            raise failures[0]
        return {"done": here}

    def _tasks(self, event: Event) -> Iterator[Event]:
        if "hosts" in event:
            if not isinstance(event["hosts"], list) or not all(map(is_site, event["hosts"])):
                raise Misuse("hosts must be a list of host names in lower case.")
            yield event
        elif "Records" in event:
            found = [self._task_for(record) for record in event["Records"]]
            yield from (task for at, task in enumerate(found) if task and task not in found[:at])
        else:
            yield {"sweep": True}

    def _task_for(self, record: Event) -> Event | None:
        key = unquote_plus(record["s3"]["object"]["key"]).removeprefix(self._prefix).lstrip("/")
        if key == DEFAULTS_KEY:
            return {"sweep": True}
        if not key.startswith(SITES) or key.endswith("/"):
            return None
        host, _, name = key.removeprefix(SITES).partition("/")
        if reason := why_stray(key):
            # An upload that nothing will ever read is as bad as a refused one.
            if record.get("eventName", "").startswith("ObjectCreated"):
                refusal = Refusal(key, None, *reason)
                log_report(self._log, Report(host, None, refusal=refusal), 0)
            return None
        section = section_of(name)
        return {"hosts": [host], "section": section} if section else {"hosts": [host]}

    def _run(self, host: str | None, section: str | None) -> list[Event]:
        """Do one step, and return the steps that follow from it."""
        if host is None:
            hosts, size = all_hosts(self._context.store), _HOSTS_PER_INVOCATION
            return [{"hosts": hosts[at : at + size]} for at in range(0, len(hosts), size)]
        updater = StateUpdater(self._context, host)
        commit_settings(updater)
        if section:
            sync_section(updater, section)
            return []
        prune(updater)
        return [{"hosts": [host], "section": job.section} for job in jobs(updater.snapshot)]

    def _hand_on(self, task: Event, context: Any) -> bool:
        # Another invocation would not see a directory, such as the demo's under sam local.
        if not self._is_s3:
            return False
        try:
            self._lambda.invoke(
                FunctionName=context.invoked_function_arn,
                InvocationType="Event",
                Payload=json.dumps(task).encode(),
            )
        except (BotoCoreError, ClientError) as error:
            self._log.failure(None, StoreError(f"Cannot invoke the builder: {error}"))
            return False
        return True

    @cached_property
    def _lambda(self) -> Any:
        config = ClientConfig(connect_timeout=5, read_timeout=10, retries={"mode": "standard"})
        return botocore.session.get_session().create_client("lambda", config=config)

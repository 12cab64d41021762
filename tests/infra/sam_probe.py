"""Run by sam's own Python: prints what sam makes of a template."""

import json
import sys

from samcli.commands.deploy.auth_utils import auth_per_resource
from samcli.lib.providers.api_provider import ApiProvider
from samcli.lib.providers.sam_function_provider import SamFunctionProvider
from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider
from samcli.yamlhelper import yaml_parse
from samtranslator.translator.transform import transform

with open(sys.argv[1]) as file:
    source = yaml_parse(file.read())
source["Globals"]["Function"]["CodeUri"] = "s3://bucket/code.zip"
stacks, _ = SamLocalStackProvider.get_stacks(sys.argv[1])
found = {
    "transformed": transform(source, {}, None),
    "routes": [
        [route.path, route.function_name, route.authorizer_name]
        for route in ApiProvider(stacks).api.routes
    ],
    "variables": {
        each.name: each.environment["Variables"] for each in SamFunctionProvider(stacks).get_all()
    },
    "unauthenticated": [name for name, has_auth in auth_per_resource(stacks) if not has_auth],
}
print(json.dumps(found))

"""CloudFormation's YAML, with each !Tag read as {"Tag": value}."""

import yaml

from tests.support.judges import ROOT


class _Loader(yaml.SafeLoader):
    pass


def _tagged(loader, name, node):
    if isinstance(node, yaml.ScalarNode):
        return {name: node.value}
    return {name: loader.construct_sequence(node, deep=True)}


_Loader.add_multi_constructor("!", _tagged)


def template(name="template.yaml"):
    return yaml.load((ROOT / "infra" / name).read_text(), _Loader)


def properties(resource):
    return template()["Resources"][resource]["Properties"]


def cache_key():
    return properties("CachePolicy")["CachePolicyConfig"][
        "ParametersInCacheKeyAndForwardedToOrigin"
    ]


def grants(role):
    """Each action of a role, with the resources on which it is allowed."""
    allowed = {}
    for policy in role["Policies"]:
        for statement in policy["PolicyDocument"]["Statement"]:
            for action in _listed(statement["Action"]):
                names = [next(iter(each.values())) for each in _listed(statement["Resource"])]
                allowed.setdefault(action, set()).update(name.rpartition(":")[2] for name in names)
    return allowed


def _listed(value):
    return value if isinstance(value, list) else [value]

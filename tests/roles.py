"""MinIO credentials with exactly the policies that Terraform gives a role."""

import json
from string import Template

import boto3

from infra.servers import ROOT

POLICIES = ROOT / "infra/terraform/policies"
ROLES = json.loads((POLICIES / "roles.json").read_text())


def assumed(role, buckets):
    statements = []
    for use, level in ROLES[role].items():
        policy = Template((POLICIES / f"{level}.json").read_text()).substitute(bucket=buckets[use][5:])
        statements += json.loads(policy)["Statement"]
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    session = boto3.Session().client("sts")
    keys = session.assume_role(
        RoleArn="arn:aws:iam::123456789012:role/any", RoleSessionName=role, Policy=policy
    )
    names = {
        "ACCESS_KEY_ID": "AccessKeyId",
        "SECRET_ACCESS_KEY": "SecretAccessKey",
        "SESSION_TOKEN": "SessionToken",
    }
    return {f"AWS_{variable}": keys["Credentials"][name] for variable, name in names.items()}

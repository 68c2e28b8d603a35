"""Request hooks behind feature flags. Each has a deliberate resource defect."""

import hashlib
import os

from flask import request

from common.settings import is_feature_enabled

request_snapshots: list[bytes] = []
audit_descriptors: list[int] = []


def run_request_hooks() -> None:
    if request.path == "/metrics":
        return
    if is_feature_enabled("request_signing"):
        hashlib.pbkdf2_hmac("sha256", request.path.encode(), b"shop", 300_000)
    if is_feature_enabled("request_replay"):
        request_snapshots.append(b"x" * 2_300_000)
    if is_feature_enabled("audit_trail"):
        for _ in range(18):
            audit_descriptors.append(os.open("README.md", os.O_RDONLY))

"""Settings and feature flags of the service named by OTEL_SERVICE_NAME."""

import os
import tomllib
from pathlib import Path

SERVICE_NAME = os.environ["OTEL_SERVICE_NAME"]
SETTINGS = tomllib.loads(Path(SERVICE_NAME, "config.toml").read_text())


def is_feature_enabled(feature: str) -> bool:
    """Returns whether `feature` is enabled in config.toml or by a runtime flag file."""
    flag_path = Path(SETTINGS["flag_directory"], f"{SERVICE_NAME}.{feature}")
    return feature in SETTINGS["features"] or flag_path.exists()

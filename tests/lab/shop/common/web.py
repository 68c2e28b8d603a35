"""The Flask application factory and the HTTP client."""

import logging
from typing import Any

import requests
from flask import Flask
from opentelemetry.instrumentation.flask import FlaskInstrumentor
from prometheus_flask_exporter import PrometheusMetrics

from common.middleware import run_request_hooks
from common.settings import SERVICE_NAME
from common.tracing import configure_tracing


def create_app() -> Flask:
    configure_tracing()
    app = Flask(f"{SERVICE_NAME}.app")
    app.logger.setLevel(logging.INFO)
    PrometheusMetrics(app, group_by="url_rule")
    FlaskInstrumentor().instrument_app(app, excluded_urls="metrics")  # type: ignore[no-untyped-call]
    app.before_request(run_request_hooks)
    return app


def request_json(method: str, url: str, timeout: float, body: Any = None) -> Any:
    response = requests.request(method, url, json=body, timeout=timeout)
    response.raise_for_status()
    return response.json()

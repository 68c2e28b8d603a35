"""Consumes the `emails` list in Redis, and writes each message to a spool directory."""

import json
import logging
import random
import time
from pathlib import Path
from typing import Any

import psycopg
from opentelemetry import trace
from prometheus_client import Counter, Histogram, start_http_server
from redis import Redis, RedisError

from common.settings import SETTINGS
from common.tracing import configure_tracing

JOB_COUNT = Counter("mailer_jobs", "Jobs processed", ["result"])
JOB_DURATION = Histogram("mailer_job_duration_seconds", "Time to process a job")
logger = logging.getLogger("mailer")


@JOB_DURATION.time()
def send_email(job: dict[str, Any]) -> None:
    with trace.get_tracer("mailer").start_as_current_span(
        "emails process", kind=trace.SpanKind.CONSUMER
    ):
        time.sleep(random.uniform(0.1, 0.2))
        Path(SETTINGS["data_directory"], f"{time.time_ns()}.eml").write_text(json.dumps(job))
        if "order_id" in job:
            with psycopg.connect(SETTINGS["database_url"]) as connection:
                connection.cursor().execute(
                    "UPDATE orders SET confirmed = true WHERE id = %s", [job["order_id"]]
                )


def consume_queue() -> None:
    queue = Redis.from_url(SETTINGS["redis_url"], socket_timeout=5)
    logger.info("waiting for jobs on emails")
    while True:
        try:
            payload: Any = queue.lpop("emails")
        except RedisError as error:
            logger.error("cannot read the queue: %s", error)
            time.sleep(2)
            continue
        if payload is None:
            time.sleep(0.5)
            continue
        job = json.loads(payload)
        try:
            send_email(job)
        except Exception:
            JOB_COUNT.labels("failure").inc()
            logger.exception("job failed")
        else:
            JOB_COUNT.labels("success").inc()
            logger.info("sent %s email", job["template"])


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s %(message)s")
    configure_tracing()
    start_http_server(SETTINGS["metrics_port"], "127.0.0.1")
    consume_queue()

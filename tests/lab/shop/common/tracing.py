"""OpenTelemetry setup. Spans are appended to a file as OTLP/JSON lines."""

import base64
import json
import os
from collections.abc import Sequence

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.instrumentation.psycopg import PsycopgInstrumentor
from opentelemetry.instrumentation.redis import RedisInstrumentor
from opentelemetry.instrumentation.requests import RequestsInstrumentor
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from common.settings import SETTINGS


class FileSpanExporter(SpanExporter):
    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        request = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
        # OTLP/JSON requires hexadecimal ids, where the protobuf JSON mapping uses base64.
        for resource in request["resourceSpans"]:
            for scope in resource["scopeSpans"]:
                for span in scope["spans"]:
                    for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                        span[key] = base64.b64decode(span[key]).hex()
        os.write(self.descriptor, json.dumps(request, separators=(",", ":")).encode() + b"\n")
        return SpanExportResult.SUCCESS


def configure_tracing() -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter(SETTINGS["trace_file"])))
    trace.set_tracer_provider(provider)
    RequestsInstrumentor().instrument()
    PsycopgInstrumentor().instrument()
    RedisInstrumentor().instrument()

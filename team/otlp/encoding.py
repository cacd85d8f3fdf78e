"""Encode payloads as OTLP protobuf with the SDK. No other module imports the `otlp` extra."""

from itertools import groupby

from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.sdk.metrics import export as sdk
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode

from ... import __version__
from ...core.errors import UserError
from .endpoint import Endpoint
from .payload import Metrics, Point, Span, Traces

_SCOPE = InstrumentationScope("ctx-stats", __version__)


def encode(payload: Metrics | Traces) -> bytes:
    # Not `Resource.create`, which runs the detectors.
    resource = Resource(payload.resource)
    if isinstance(payload, Traces):
        spans = [_span(span, resource) for span in payload.spans]
        return bytes(encode_spans(spans).SerializeToString())
    by_name = groupby(payload.points, key=lambda point: point.series.name)
    scope = sdk.ScopeMetrics(_SCOPE, [_metric(list(points)) for _, points in by_name], "")
    data = sdk.MetricsData([sdk.ResourceMetrics(resource, [scope], "")])
    return bytes(encode_metrics(data).SerializeToString())


def count_rejected(endpoint: Endpoint, answer: bytes) -> int:
    try:
        if endpoint.signal == "traces":
            traces = trace_service_pb2.ExportTraceServiceResponse.FromString(answer)
            return int(traces.partial_success.rejected_spans)
        metrics = metrics_service_pb2.ExportMetricsServiceResponse.FromString(answer)
        return int(metrics.partial_success.rejected_data_points)
    except DecodeError:
        fix = "Check the address: it may be a web page, or a proxy's login."
        raise UserError(f"{endpoint.url} answered, but not in OTLP. {fix}") from None


def _span(span: Span, resource: Resource) -> ReadableSpan:
    def context(span_id: str) -> SpanContext:
        return SpanContext(int(span.trace_id, 16), int(span_id, 16), is_remote=False)

    # A tracer would choose the ids, sample, and apply limits from the environment.
    return ReadableSpan(
        span.name,
        context(span.span_id),
        context(span.parent_id) if span.parent_id else None,
        resource,
        span.attributes,
        kind=SpanKind[span.kind.upper()],
        status=Status(StatusCode.ERROR if span.failed else StatusCode.UNSET),
        start_time=span.start_ns,
        end_time=span.end_ns,
        instrumentation_scope=_SCOPE,
    )


def _metric(points: list[Point]) -> sdk.Metric:
    series = points[0].series
    values = [
        sdk.NumberDataPoint(point.series.attributes, point.start_ns, point.time_ns, point.value)
        for point in points
    ]
    data = sdk.Sum(values, sdk.AggregationTemporality.CUMULATIVE, series.monotonic)
    return sdk.Metric(series.name, "", series.unit, data)

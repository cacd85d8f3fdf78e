"""An OTLP/HTTP receiver on loopback, which decodes what it is sent with opentelemetry-proto."""

import gzip
from contextlib import suppress
from ssl import SSLError
from types import SimpleNamespace

from ctxstats.core.loopback_server import Response, Server
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

ACCEPTED = Response("application/x-protobuf", "")


class Receiver(Server):
    def __init__(self, tls=None):
        super().__init__()
        self.answers = {}
        """By path, in place of accepting."""
        self.bodies = []
        self.points = []
        self.spans = []
        self._tls = tls
        if tls:
            self.url = self.url.replace("http:", "https:")

    def respond(self, path, body):
        self.bodies.append(body)
        body = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
        answer = self.answers.get(path, ACCEPTED)
        if answer.status == 200 and answer.content_type == ACCEPTED.content_type:
            {"/v1/metrics": self._keep_points, "/v1/traces": self._keep_spans}[path](body)
        return answer

    def values(self, name):
        """The last value of each series of this name, as a dashboard takes them."""
        named = (point for point in self.points if point.name == name)
        return list({repr((p.resource, p.attributes)): p.value for p in named}.values())

    def total(self, name):
        return sum(values) if (values := self.values(name)) else None

    def tree(self, parent="", depth=0):
        children = (span for span in self.spans if span.parent_id == parent)
        return [
            line
            for span in sorted(children, key=lambda span: (span.start_ns, span.end_ns))
            for line in ("  " * depth + span.name, *self.tree(span.span_id, depth + 1))
        ]

    def _talk(self, connection, address):
        with suppress(SSLError, ConnectionError):
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            super()._talk(connection, address)

    def _keep_points(self, body):
        for group in ExportMetricsServiceRequest.FromString(body).resource_metrics:
            self.points += [
                SimpleNamespace(
                    name=metric.name,
                    resource=_attributes(group.resource),
                    attributes=_attributes(point),
                    value=point.as_double,
                    start_ns=point.start_time_unix_nano,
                    time_ns=point.time_unix_nano,
                    kind=(metric.sum.aggregation_temporality, metric.sum.is_monotonic),
                )
                for scope in group.scope_metrics
                for metric in scope.metrics
                for point in metric.sum.data_points
            ]

    def _keep_spans(self, body):
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.spans += [
                SimpleNamespace(
                    name=span.name,
                    resource=_attributes(group.resource),
                    attributes=_attributes(span),
                    trace_id=span.trace_id.hex(),
                    span_id=span.span_id.hex(),
                    parent_id=span.parent_span_id.hex(),
                    start_ns=span.start_time_unix_nano,
                    end_ns=span.end_time_unix_nano,
                    failed=span.status.code == span.status.STATUS_CODE_ERROR,
                )
                for scope in group.scope_spans
                for span in scope.spans
            ]


def _attributes(message):
    pairs = sorted(message.attributes, key=lambda pair: pair.key)
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}

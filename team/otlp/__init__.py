"""Send sessions as OpenTelemetry metrics and traces."""

"""Sessions as OpenTelemetry metrics and traces."""

"""Tools for testing kernels and backends."""

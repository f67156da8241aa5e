"""Rows that are never all in memory: Parquet files, streams and Dask's partitions."""

"""Side-by-side measurements. Run one at a time, as `python -m benchmarks.NAME`."""

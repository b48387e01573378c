"""Each fast path beside its plain baseline. Run one as `python -m benchmarks.NAME`, on an idle machine."""

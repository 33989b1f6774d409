"""What bench.py and bench_predict.py time, and how."""

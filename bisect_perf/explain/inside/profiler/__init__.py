"""Put on PYTHONPATH for profiled runs; holds nothing but `sitecustomize`."""

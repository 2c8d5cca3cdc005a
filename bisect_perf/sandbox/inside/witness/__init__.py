"""Put on PYTHONPATH for the cold run only; holds nothing but `sitecustomize`."""

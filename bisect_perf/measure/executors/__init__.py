"""One for each way of running a block. They are the only part of measuring that starts the workload."""

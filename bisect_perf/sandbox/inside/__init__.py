"""Programs that run beside the workload or inside it."""

"""Many images fused alike: jobs, one survey for all, the run and its report."""

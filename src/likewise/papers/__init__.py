"""The two papers and their baselines. They load only when --method names one."""

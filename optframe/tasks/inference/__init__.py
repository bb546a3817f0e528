"""Standard errors, intervals and tests. Start at `task.infer`."""

"""The space classifier: whether a parking space is free, has a car, or is hidden by something else."""

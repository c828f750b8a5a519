"""The run folder: configuration, checkpoints, metrics and reports. Nothing here knows a task."""

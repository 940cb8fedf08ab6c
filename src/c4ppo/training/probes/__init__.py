"""Probes record what a user's parts did when a run began, so that a resume notices an edit."""

"""Equations for a search to begin from. Each start gives drafts, of which a job takes the best."""

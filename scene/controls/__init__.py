"""From the panel and the selection to a call."""

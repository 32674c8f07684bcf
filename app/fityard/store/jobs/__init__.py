"""Jobs' records, queue and feed."""

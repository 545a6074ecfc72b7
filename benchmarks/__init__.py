"""Speed beside the fastest peers, and quality on real corpora."""

"""What past transcripts say: which tools were used, what they cost, and which were missed."""

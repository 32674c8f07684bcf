"""What this machine can compute on, and its set-up."""

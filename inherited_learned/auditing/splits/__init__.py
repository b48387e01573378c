"""What is held out and resampled, and its screening for copies and drift."""

"""One module for each row of speed targets."""

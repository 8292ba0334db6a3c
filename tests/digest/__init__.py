"""What is kept of the input between passes."""

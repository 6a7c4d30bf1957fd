"""Detection over many files, and its outputs."""

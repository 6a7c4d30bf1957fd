"""Directory traversal and safe file writes. Imports no other subpackage."""

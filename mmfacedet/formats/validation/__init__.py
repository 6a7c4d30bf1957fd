"""Checks a data set against its images."""

"""Training with the decoded images resident in a GPU's memory."""

"""`annotate`: the ground truth about a task, and the relevancy score of its pack."""

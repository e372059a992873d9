"""What the graph and the text say about a candidate, and the re-ranker that weighs it."""

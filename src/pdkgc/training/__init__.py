"""From a graph to trained parts, within a time limit, on one process or many."""

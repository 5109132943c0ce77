"""The spline network: training it, pruning it and matching its edges to library functions."""

"""Marginal likelihoods, compiled, for the fit, the scan, the segmentation and the stream."""

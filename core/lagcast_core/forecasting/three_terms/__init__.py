"""The default model: puts the baseline, the linear terms and the networks together."""

"""The paper's experiments and the solver's speed, beside the baselines the paper compares with."""

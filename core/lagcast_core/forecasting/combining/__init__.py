"""Forward losses, and the weights and calibration that they give."""

"""What a fitted model says about its stream: accuracy, anomalies, influences and flow."""

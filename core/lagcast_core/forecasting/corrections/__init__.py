"""What is learnt from the stream about how the base forecast errs."""

"""The residual network: how the base errs on this stream, again and again."""

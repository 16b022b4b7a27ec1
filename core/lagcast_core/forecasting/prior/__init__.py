"""The pretrained network, which has never seen the stream."""

"""What monitoring agents send. Here an unusable series is dropped and the others are kept."""

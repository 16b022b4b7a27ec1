"""What the prior gets wrong on this stream again and again."""
